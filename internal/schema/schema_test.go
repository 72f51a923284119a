package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reins/reins/internal/jsonvalue"
)

func TestCheck(t *testing.T) {
	const amount = `{"properties": {"amount": {}}}`
	for _, c := range []struct{ schema, value, want string }{
		{`{"pattern": "^(?!\\.)[a-z.\\u0041]+$"}`, `"a.A"`, "<nil>"},
		{`{"pattern": "^(?!\\.)[a-z.]+$"}`, `".a"`, "does not match"},
		{`{"items": [{"type": "string"}]}`, `[1]`, "0: got number, want string"},
		{`{"properties": {"a": {}, "A": {}}}`, `{"a": 1, "A": 2}`, "<nil>"},
		{`{}`, `{"x": [{"amount": 1, "Amount": 900}]}`, "must be spelt"},
		{`{}`, `{"size": 1, "ſize": 900}`, "must be spelt"},
		{amount, `{"Amount": 900}`, `must be spelt "amount"`},
		{`{"prefixItems": [` + amount + `]}`, `[{"Amount": 900}]`, "must be spelt"},
		{`{"patternProperties": {".": ` + amount + `}}`, `{"x": {"Amount": 900}}`, "must be spelt"},
		{`{"if": true, "then": {"$ref": "#/$defs/a"}, "$defs": {"a": ` + amount + `}}`, `{"Amount": 900}`, "must be spelt"},
	} {
		s, err := Compile([]byte(c.schema))
		if err != nil {
			t.Fatalf("%s: %v", c.schema, err)
		}
		v, err := jsonvalue.Parse(c.value, 9)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.Check(v)); !strings.Contains(got, c.want) {
			t.Errorf("%s against %s: got %s, want %s", c.value, c.schema, got, c.want)
		}
	}
}
