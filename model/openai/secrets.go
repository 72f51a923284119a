package openai

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// secrets finds the credentials of a Config in outside text.
type secrets struct{ pattern *regexp.Regexp }

func findSecrets(key string, u *url.URL, header http.Header) secrets {
	found := []string{key, u.RawQuery}
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		found = append(found, u.User.String(), u.User.Username(), password, basic)
	}
	for _, values := range u.Query() {
		found = append(found, values...)
	}
	for name := range header {
		// A server may repeat "Bearer token" without its first word.
		value := header.Get(name)
		found = append(found, value, value[strings.LastIndexByte(value, ' ')+1:])
	}
	for _, s := range found {
		found = append(found, url.QueryEscape(s), strings.ReplaceAll(s, "/", `\/`), jsonEscapes.Replace(s))
	}
	// Longest first, so that no secret leaves the rest of another showing.
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })

	var patterns []string
	for _, s := range slices.Compact(found) {
		switch p := regexp.QuoteMeta(strings.ToValidUTF8(s, "\ufffd")); {
		case shortWord.MatchString(s):
			patterns = append(patterns, `\b`+p+`\b`)
		case s != "":
			patterns = append(patterns, p)
		}
	}
	if len(patterns) == 0 {
		return secrets{}
	}
	return secrets{regexp.MustCompile(strings.Join(patterns, "|"))}
}

var jsonEscapes = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// shortWord matches stand-in keys such as "x", which are hidden only as whole
// words so that messages stay readable.
var shortWord = regexp.MustCompile(`^\w{1,7}$`)

// hide returns the start of text, without the secrets.
func (s secrets) hide(text string) string {
	text = clip(text, maxErrorBytes)
	if s.pattern == nil {
		return text
	}
	return s.pattern.ReplaceAllLiteralString(text, "[redacted]")
}
