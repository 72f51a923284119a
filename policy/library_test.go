package policy

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/reins/reins/model"
)

func loadRule(source string) (*Policy, error) {
	return Load(Config{Paths: []string{"."}, FS: fstest.MapFS{"r.rego": {Data: []byte("package reins.rules.r\n" + source)}}})
}

func TestOnlyTheLibraryInUseIsCompiled(t *testing.T) {
	const rule = "\nbefore_tool contains {\"decision\": \"blocked\", \"reason\": \"x\"} if "
	for source, want := range map[string][]string{
		rule + `input.call.name`:                                           nil,
		"import data.reins.lib" + rule + `lib.last_user_text`:              {"builtin/lib.rego"},
		"import data.reins.lib as l" + rule + `l.looked_up("a", {})`:       {"builtin/lib.rego"},
		"import data.reins.lib.last_user_text" + rule + `last_user_text`:   {"builtin/lib.rego"},
		"import data.reins" + rule + `reins.lib.mock_call("a", {})`:        {"builtin/lib_mock.rego"},
		rule + `input.state.counts[data.reins.lib.last_user_text]`:         {"builtin/lib.rego"},
		rule + `$"{data.reins.lib.last_user_text}"`:                        {"builtin/lib.rego"},
		rule + `every x in [1] { data.reins.lib.latest("a", {}).id == x }`: {"builtin/lib.rego"},
		rule + `data.reins.lib[input.text]`:                                {"builtin/lib.rego", "builtin/lib_mock.rego"},
	} {
		p, err := loadRule(source)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		got := slices.DeleteFunc([]string{"builtin/lib.rego", "builtin/lib_mock.rego"}, func(name string) bool { return p.compiler.Modules[name] == nil })
		if !slices.Equal(got, want) {
			t.Errorf("%s: compiled %q, want %q", source, got, want)
		}
		if _, err := Restore(p.Archive()); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestChecksSeeThroughTheLibrary(t *testing.T) {
	p, err := loadRule(`import data.reins.lib
before_tool contains lib.lookup_first("lookpu", {"id": input.call.arguments.id}) if input.call.name == "pay"
before_tool contains {"decision": "blocked", "reason": "x"} if {
	lib.total(lib.without_failures(lib.calls("pay", {})), "amount") > lib.latest_json("lookup", {}).limit
	lib.last_user_text != lib.last_assistant_text
}
before_answer contains {"decision": "blocked", "reason": "x"} if count(lib.calls("pay", {})) > 1`)
	if err != nil {
		t.Fatal(err)
	}
	got := append(p.Warnings(), p.CheckTools([]model.Tool{{Name: "pay"}, {Name: "lookup"}})...)
	if len(got) != 1 || !strings.Contains(got[0], "did you mean lookup?") {
		t.Errorf("warnings: %q", got)
	}
}
