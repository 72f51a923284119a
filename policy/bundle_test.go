package policy

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/open-policy-agent/opa/v1/bundle"
	"golang.org/x/text/encoding/unicode"
)

const bundledRule = `package reins.rules.limit

before_tool contains {"decision": "blocked", "reason": data.shop.reason} if input.call.arguments.amount > data.shop.max
`

type bundleKeys struct{ algorithm, private, public string }

func newBundleKeys(t *testing.T, algorithm string) bundleKeys {
	var key crypto.Signer
	var err error
	if algorithm == "ES256" {
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	} else {
		key, err = rsa.GenerateKey(rand.Reader, 2048)
	}
	if err != nil {
		t.Fatal(err)
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	public, err2 := x509.MarshalPKIXPublicKey(key.Public())
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	encode := func(kind string, der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return bundleKeys{algorithm, encode("PRIVATE KEY", private), encode("PUBLIC KEY", public)}
}

// makeBundle returns a tarball as OPA writes it, signed if there are keys.
func makeBundle(t *testing.T, source string, keys *bundleKeys) []byte {
	b := bundle.Bundle{
		Manifest: bundle.Manifest{Revision: "1"},
		Data:     map[string]any{"shop": map[string]any{"max": 9007199254740993, "reason": "too_much"}},
		Modules:  []bundle.ModuleFile{{URL: "/limit.rego", Path: "/limit.rego", Raw: []byte(source)}},
	}
	if keys != nil {
		if err := b.GenerateSignature(bundle.NewSigningConfig(keys.private, keys.algorithm, ""), "", false); err != nil {
			t.Fatal(err)
		}
	}
	var out bytes.Buffer
	if err := bundle.NewWriter(&out).DisableFormat(true).Write(b); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// unpack returns a tarball's files in the folder b.
func unpack(t *testing.T, tarball []byte) fstest.MapFS {
	unzipped, err := gzip.NewReader(bytes.NewReader(tarball))
	if err != nil {
		t.Fatal(err)
	}
	files, r := fstest.MapFS{}, tar.NewReader(unzipped)
	for header, err := r.Next(); err == nil; header, err = r.Next() {
		data, _ := io.ReadAll(r)
		files["b/"+strings.TrimPrefix(header.Name, "/")] = &fstest.MapFile{Data: data}
	}
	return files
}

func loadBundle(files fstest.MapFS, key string, paths ...string) (*Policy, error) {
	c := Config{FS: files, Paths: paths}
	if key != "" {
		files["key.pem"], c.BundleKey = &fstest.MapFile{Data: []byte(key)}, "key.pem"
	}
	return Load(c)
}

func TestBundlesDecideWithTheirData(t *testing.T) {
	rs, ps, es := newBundleKeys(t, "RS256"), newBundleKeys(t, "PS384"), newBundleKeys(t, "ES256")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(bundledRule, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	digests := map[string]bool{}
	for name, c := range map[string]struct {
		source string
		keys   *bundleKeys
	}{
		"unsigned": {bundledRule, nil}, "RS256": {bundledRule, &rs}, "PS384 with a BOM": {"\ufeff" + bundledRule, &ps}, "ES256 in UTF-16": {utf16, &es},
	} {
		tarball, key := makeBundle(t, c.source, c.keys), ""
		if c.keys != nil {
			key = c.keys.public
		}
		if _, err := loadBundle(unpack(t, tarball), key, "b"); err != nil {
			t.Errorf("%s, as a folder: %v", name, err)
		}
		p, err := loadBundle(fstest.MapFS{"b.tar.gz": {Data: tarball}}, key, "b.tar.gz")
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		digests[p.digest] = true
		// Explain works from the archive, so this shows that the data is in it, to the last digit.
		for amount, want := range map[string]int{"9007199254740993": 0, "9007199254740994": 1} {
			got, _, err := p.Explain([]byte(`{"point": "before_tool", "call": {"arguments": {"amount": ` + amount + `}}}`))
			if err != nil || len(got) != want || want == 1 && (got[0].Reason != "too_much" || got[0].Source != "b.tar.gz/limit.rego:3") {
				t.Errorf("%s: at %s: %v, %v", name, amount, got, err)
			}
		}
	}
	if len(digests) != 1 {
		t.Errorf("the same rules have %d digests", len(digests))
	}
}

func TestBundlesThatAreRefused(t *testing.T) {
	keys, other := newBundleKeys(t, "ES256"), newBundleKeys(t, "ES256")
	tarball := makeBundle(t, bundledRule, &keys)
	signed, unsigned := unpack(t, tarball), unpack(t, makeBundle(t, bundledRule, nil))
	asSecret := unpack(t, makeBundle(t, bundledRule, &bundleKeys{algorithm: "HS256", private: keys.public}))
	with := func(files fstest.MapFS, name, text string) fstest.MapFS {
		files = maps.Clone(files)
		if delete(files, name); text != "" {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
		return files
	}
	for _, c := range []struct {
		files            fstest.MapFS
		key, paths, want string
	}{
		{signed, "", "b", "it is signed, but there is no key"},
		{unsigned, keys.public, "b", "it is not signed"},
		{signed, other.public, "b", "its signature does not hold"},
		{asSecret, keys.public, "b", "its signature does not hold"},
		{with(signed, "b/.signatures.json", "{}"), keys.public, "b", "its signature does not hold"},
		{with(signed, "b/limit.rego", bundledRule+"\n"), keys.public, "b", "altered after it was signed: limit.rego"},
		{with(signed, "b/data.json", `{"shop": {}}`), keys.public, "b", "altered after it was signed: data.json"},
		{with(signed, "b/more.rego", "package x"), keys.public, "b", "more.rego not included"},
		{with(signed, "b/limit.rego", ""), keys.public, "b", "it lacks limit.rego"},
		{with(signed, "loose/r.rego", bundledRule), keys.public, "b loose", "loose is not a signed bundle"},
		{signed, keys.public, "b/limit.rego", "is not a signed bundle"},
		{signed, keys.public, "", "a bundle key but no bundle"},
		{signed, keys.private, "b", "it is a private key"},
		{signed, "secret", "b", "it is not PEM"},
		{with(signed, "b.tar.gz", string(tarball[:len(tarball)/2])), keys.public, "b.tar.gz", "not a whole .tar.gz"},
		{with(signed, "p/b.tar.gz", string(tarball)), "", "p", "whose rules would not be loaded"},
		{with(unsigned, "b/data.json", `{"settings": {}}`), "", "b", "has the key settings"},
		{with(unsigned, "b/data.json", `{"shop": {"mx": 1, "reason": "r"}}`), "", "b", "data.shop.max is not in the bundle's data; did you mean mx?"},
		{with(unsigned, "b/shop.rego", "package shop"), "", "b", "a bundle has data at data.shop"},
		{with(unsigned, "b/policy.wasm", "x"), "", "b", "it is compiled"},
		{with(with(unsigned, "c/.manifest", "{}"), "c/shop/data.yaml", "max: 1"), "", "b c", "another bundle has other data at data.shop"},
	} {
		if _, err := loadBundle(maps.Clone(c.files), c.key, strings.Fields(c.paths)...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
