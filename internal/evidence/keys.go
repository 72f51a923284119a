package evidence

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"

	"github.com/reins/reins/internal/textfile"
)

// NewKey returns a new Ed25519 key, and both its halves as the PEM files that
// OpenSSL reads too.
func NewKey() (key ed25519.PublicKey, private, public []byte, err error) {
	key, secret, err := ed25519.GenerateKey(nil)
	if err == nil {
		private, err = x509.MarshalPKCS8PrivateKey(secret)
	}
	if err == nil {
		public, err = x509.MarshalPKIXPublicKey(key)
	}
	return key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), err
}

// ReadPrivateKey reads the key in a PEM file.
func ReadPrivateKey(path string) (ed25519.PrivateKey, error) {
	return readKey[ed25519.PrivateKey](path, "private", x509.ParsePKCS8PrivateKey)
}

// ReadPublicKey takes a key in hex, or reads the one in a PEM file.
func ReadPublicKey(pathOrHex string) (ed25519.PublicKey, error) {
	if key, err := hex.DecodeString(pathOrHex); err == nil && len(key) == ed25519.PublicKeySize {
		return key, nil
	}
	return readKey[ed25519.PublicKey](pathOrHex, "public", x509.ParsePKIXPublicKey)
}

func readKey[Key any](path, half string, parse func([]byte) (any, error)) (key Key, _ error) {
	text, err := textfile.Read(path)
	if err != nil {
		return key, err
	}
	if block, _ := pem.Decode(text); block != nil {
		parsed, _ := parse(block.Bytes) // any failure gets the one message below
		if key, ok := parsed.(Key); ok {
			return key, nil
		}
	}
	return key, fmt.Errorf(`%s holds no Ed25519 %s key in PEM form; "reins keygen" writes a pair`, path, half)
}
