package engine_test

import (
	"cmp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/reins/reins/engine"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/taskstate"
)

const refusal = `{"decision": "refuse", "reason": "no", "message": "No."}`

// guard returns a rule whose body is on line 3 of its file.
func guard(body string) string {
	return "package reins.rules.guard\nbefore_tool contains " + refusal + " if {\n" + body + "\n}\n"
}

// gives returns a rule that always gives this verdict, on line 2.
func gives(verdict string) string {
	return "package reins.rules.guard\nbefore_tool contains " + verdict + "\n"
}

func TestPoliciesThatDoNotLoad(t *testing.T) {
	limit := func(name string, settings any) map[string]policy.Rule {
		return map[string]policy.Rule{name: {Settings: settings, Source: "reins.yaml:9"}}
	}
	for name, c := range map[string]struct {
		source, file, path string
		rules              map[string]policy.Rule
		want               string
	}{
		"syntax":                  {source: guard("input.call.name =="), want: "policy/r.rego:4: unexpected }"},
		"old syntax":              {source: "package reins.rules.guard\nbefore_tool[v] { v := 1 }", want: "policy/r.rego:2: `if` keyword is required"},
		"typo in a point":         {source: "package reins.rules.guard\nbefore_tools contains 1", want: "policy/r.rego:2: before_tools is not a decision point (a helper's name starts with _); did you mean before_tool?"},
		"helper without _":        {source: guard("big") + "big := true", want: "policy/r.rego:5: big is not a decision point"},
		"point is not a set":      {source: "package reins.rules.guard\nbefore_tool := " + refusal, want: "policy/r.rego:2: before_tool must be a set"},
		"point is an object":      {source: "package reins.rules.guard\nbefore_tool[v] if v := 1", want: "policy/r.rego:2: before_tool must be a set"},
		"typo in the package":     {source: "package reins.rule.guard\nbefore_tool contains 1", want: "policy/r.rego:2: before_tool is a decision point, but reins.rule.guard is not a rule"},
		"package without a name":  {source: "package reins.rules\nbefore_tool contains 1", want: "policy/r.rego:2: before_tool is a decision point"},
		"rule without a point":    {source: "package reins.rules.guard\n_x := 1", want: "policy/r.rego:1: rule guard gives no verdict"},
		"built-in's name":         {source: "package reins.rules.budget\nwindow contains 1", want: "policy/r.rego:1: the name budget is taken"},
		"typo in a field":         {source: guard(`input.call.nane == "pay"`), want: `policy/r.rego:3: undefined ref: input.call.nane: there is no field "nane"; did you mean name?`},
		"typo in a list's field":  {source: guard("some o in input.state.observations\no.staus"), want: "policy/r.rego:4: undefined ref: o.staus"},
		"typo in a nullable":      {source: guard("input.call.shell.txt"), want: `policy/r.rego:3: input.call.shell has no field "txt"; did you mean text?`},
		"type under a nullable":   {source: guard(`input.call.shell.dynamic == "true"`), want: "policy/r.rego:3: input.call.shell.dynamic has the type boolean"},
		"typo in every":           {source: guard(`every c in input.batch { c.nme == "pay" }`), want: `policy/r.rego:3: input.batch[_] has no field "nme"; did you mean name?`},
		"typo on a parameter":     {source: guard("_f(input.call)") + `_f(c) if c.nme == "pay"`, want: `policy/r.rego:5: input.call has no field "nme"; did you mean name?`},
		"helper at another point": {source: guard("_s") + `_s if contains(input.result, "x")`, want: "policy/r.rego:5: input.result does not exist at before_tool, only at after_tool"},
		"another point's schema":  {source: "# METADATA\n# schemas: [{input: schema.window}]\n" + guard("input.call.name"), want: "policy/r.rego:5: undefined ref: input.call.name"},
		"typo in a helper":        {source: guard("_big") + "_big if input.cal.name", want: "policy/r.rego:5: undefined ref: input.cal.name"},
		"another point's field":   {source: guard(`input.answer == "x"`), want: "policy/r.rego:3: input.answer does not exist at before_tool, only at before_answer"},
		"wrong type":              {source: guard("input.call.name == 5"), want: "policy/r.rego:3: match error"},
		"unsafe variable":         {source: guard("x > 1"), want: "policy/r.rego:3: var x is unsafe"},
		"recursion":               {source: guard("_a") + "_a if _a", want: "policy/r.rego:5: rule data.reins.rules.guard._a is recursive"},
		"unknown function":        {source: guard("contain(input.text, `x`)"), want: "policy/r.rego:3: undefined function contain"},
		"http.send":               {source: guard(`http.send({"method": "get", "url": "http://127.0.0.1:1"})`), want: "policy/r.rego:3: http.send is not available"},
		"the clock":               {source: guard("time.now_ns() > 0"), want: "policy/r.rego:3: time.now_ns is not available"},
		"randomness":              {source: guard(`rand.intn("a", 2) == 0`), want: "policy/r.rego:3: rand.intn is not available"},
		"the environment":         {source: guard("opa.runtime().env"), want: "policy/r.rego:3: opa.runtime is not available"},
		"the local zone":          {source: guard(`time.clock([0, "Local"])[0] > 17`), want: `policy/r.rego:3: the zone "Local" differs`},
		"unknown data":            {source: guard("input.call.name in data.banned"), want: "policy/r.rego:3: data.banned does not exist"},
		"setting never set":       {source: guard("data.settings.guard.max > 0"), want: "policy/r.rego:3: the setting data.settings.guard is never set; set policy.rules.guard.max"},
		"typo in a setting":       {source: guard("data.settings.guard.mx > 0"), rules: limit("guard", map[string]int{"max": 1}), want: "policy/r.rego:3: the setting data.settings.guard.mx is never set; did you mean max?"},
		"typo through an alias":   {source: guard("_s.mx > 0") + "_s := data.settings.guard", rules: limit("guard", map[string]int{"max": 1}), want: `policy/r.rego:2: undefined ref: data.reins.rules.guard._s.mx: there is no field "mx"`},
		"settings for no rule":    {source: guard("true"), rules: limit("guarb", nil), want: "reins.yaml:9: there are settings for guarb, but no such rule; did you mean guard?"},
		"unknown setting":         {source: guard("true"), rules: limit("repeated_calls", map[string]int{"limt": 1}), want: "reins.yaml:9: rule repeated_calls: it has no setting limt; did you mean limit?"},
		"setting's type":          {source: guard("true"), rules: limit("repeated_calls", map[string]string{"limit": "3"}), want: "reins.yaml:9: rule repeated_calls: setting limit: got string, want integer"},
		"unknown mode":            {source: guard("true"), rules: map[string]policy.Rule{"guard": {Mode: "enforced"}}, want: `rule guard: unknown mode "enforced"; did you mean enforce?`},
		"bad metadata":            {source: "# METADATA\n# custom: {controls: FIN-7}\n" + guard("true"), want: "policy/r.rego:1: METADATA: under custom, controls is a list"},
		"not text":                {source: "package \xff", want: "policy/r.rego: it is not UTF-8 text"},
		"empty file":              {source: "\n", want: "policy/r.rego"},
		"empty folder":            {source: "notes", file: "policy/README", want: "policy path policy holds no rule"},
		"only tests":              {source: guard("true"), file: "policy/r_test.rego", want: "policy path policy holds no rule"},
		"only a library":          {source: "package reins.lib.mine\nx := 1", want: "policy path policy holds no rule"},
		"missing folder":          {source: guard("true"), path: "polcy", want: "policy path polcy: cannot read polcy: file does not exist; create it with a rule in it, or correct policy.paths"},
	} {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{cmp.Or(c.file, "policy/r.rego"): {Data: []byte(c.source)}}
			// No engine can be made without a policy, so no tool can run.
			p, err := policy.Load(policy.Config{Paths: []string{cmp.Or(c.path, "policy")}, FS: files, Rules: c.rules})
			if p != nil || err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v\nwant %s", err, c.want)
			}
		})
	}
}

func TestPoliciesThatFailAtRunTime(t *testing.T) {
	for name, c := range map[string]struct {
		source, want string
		warns        bool
	}{
		"conflict":          {source: guard("_x") + "_x := 1 if input.call\n_x := 2 if input.call", want: "policy/r.rego:6: rule data.reins.rules.guard._x produced conflicting values"},
		"builtin error":     {source: guard("to_number(input.call.name) > 5"), want: "policy/r.rego:3: to_number"},
		"negated error":     {source: guard("not regex.match(`(`, input.call.name)"), want: "policy/r.rego:3: regex.match", warns: true},
		"division by zero":  {source: guard("1 / input.call.index > 5"), want: "policy/r.rego:3: div: divide by zero"},
		"argument's type":   {source: guard("startswith(input.call.arguments.n, `a`)"), want: "policy/r.rego:3: startswith: operand 1 must be string"},
		"timeout":           {source: guard("r := numbers.range(1, 3000)\nsome a in r; some b in r; some c in r\na + b + c < 0"), want: "policy/r.rego:2: the decision took more than 200ms"},
		"typo in a key":     {source: gives(`{"decisio": "refuse", "reason": "no"}`), want: `policy/r.rego:2: malformed verdict: unknown key "decisio"; did you mean decision?`, warns: true},
		"unknown decision":  {source: gives(`{"decision": "deny", "reason": "no"}`), want: "policy/r.rego:2: malformed verdict: the decision is unknown", warns: true},
		"no reason":         {source: gives(`{"decision": "continue"}`), want: "the reason must be a short identifier", warns: true},
		"words as reason":   {source: gives(`{"decision": "continue", "reason": sprintf("paid %v", [input.call.arguments.n])}`), want: "the reason must be a short identifier", warns: true},
		"content as reason": {source: gives(`{"decision": "continue", "reason": sprintf("acct%v", [input.call.arguments.n])}`), want: "the reason is computed", warns: true},
		"bare refusal":      {source: gives(`{"decision": "refuse", "reason": "no"}`), want: "refuse needs a message", warns: true},
		"message not text":  {source: gives(`{"decision": "refuse", "reason": "no", "message": input.call.arguments}`), want: "message has the type object"},
		"not an object":     {source: gives(`"refuse"`), want: "it has the type string"},
		"illegal decision":  {source: "package reins.rules.guard\nbefore_step contains " + refusal, want: "the decision refuse is not legal at before_step", warns: true},
	} {
		t.Run(name, func(t *testing.T) {
			files := fstest.MapFS{"policy/r.rego": {Data: []byte(c.source)}}
			config := policy.Config{Paths: []string{"policy"}, FS: files, Timeout: time.Minute}
			if name == "timeout" {
				config.Timeout = 200 * time.Millisecond
			}
			p := must(policy.Load(config))
			if warned := len(p.Warnings()) > 0; warned != c.warns {
				t.Errorf("warnings: %q", p.Warnings())
			}
			var b bench
			r := must(start(t, engine.Config{Model: plays(t, calls("pay", `{"n": 1}`)), Tools: b.tools(), Policy: p}).Drive(t.Context()))
			if r.Status != taskstate.Blocked || r.Reason != "policy_error" || r.Rule != "guard" || len(b.ran) > 0 {
				t.Errorf("%s, %s by %s; ran %v", r.Status, r.Reason, r.Rule, b.ran)
			}
			if !strings.Contains(r.Message, c.want) || !strings.Contains(r.Answer, c.want) {
				t.Errorf("got %s\nwant %s", r.Message, c.want)
			}
		})
	}
}
