package jsonvalue

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

// What Parse takes, encoding/json reads the same, also from its canonical form.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"b": [1, 2.50, null], "a": "\ud800<"}`, `{"a":1,"a":2}`, `[[[[[1]]]]]`, `1e9999`, `{} x`, `{"a"}`, `[1}`, ``} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := Parse(text, 4)
		if err != nil {
			return
		}
		canonical, err := Marshal(v)
		for _, form := range []string{text, string(canonical)} {
			var want any
			dec := json.NewDecoder(strings.NewReader(form))
			dec.UseNumber()
			if err != nil || !json.Valid([]byte(form)) || dec.Decode(&want) != nil || !reflect.DeepEqual(v, want) {
				t.Fatalf("%q gave %#v, and %q gives %#v: %v", text, v, form, want, err)
			}
		}
	})
}
