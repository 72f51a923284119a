package policy

import (
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/reins/reins/taskstate"
)

// pointPlan is how one point is decided.
type pointPlan struct {
	enforced, observed []query
	reads              reads
}

// query asks one rule for its tagged verdicts at one point.
type query struct {
	rule        *rule
	definitions []definition
	body        ast.Body
	reads       reads
	screens     func() []*screen
}

// verdictsVar is where a query leaves its result.
const verdictsVar = ast.Var("verdicts")

func (p *Policy) plan() {
	p.points = map[taskstate.Point]*pointPlan{}
	for _, r := range p.rules {
		if r.mode == taskstate.Off {
			continue
		}
		read := reads{}
		read.addRule(p.compiler, r)
		for point, definitions := range r.definitions {
			set := ast.NewTerm(r.path.Append(ast.StringTerm(taggedPrefix + string(point))))
			q := query{rule: r, definitions: definitions, reads: read, body: ast.NewBody(ast.Equality.Expr(set, ast.NewTerm(verdictsVar)))}
			q.screens = sync.OnceValue(func() []*screen { return screensOf(p.compiler, set.Value.(ast.Ref)) })
			plan := p.points[point]
			if plan == nil {
				plan = &pointPlan{reads: reads{}}
				p.points[point] = plan
			}
			if r.mode == taskstate.Enforce {
				plan.enforced = append(plan.enforced, q)
			} else {
				plan.observed = append(plan.observed, q)
			}
			maps.Copy(plan.reads, read)
		}
	}
}

// reads holds the parts of the input that rules can reach, as "call" or
// "state.goal", so that the others need not be built. The key "" stands for all
// of the input, and "state" for all of the state.
type reads map[string]bool

func (r reads) key(name string) bool { return r[""] || r[name] }

// addRule errs on the side of too much: a field left out would be undefined, and
// a rule about it silently off.
func (r reads) addRule(c *ast.Compiler, rule *rule) {
	var reached []*ast.Module
	for _, name := range rule.files {
		reached = append(reached, c.Modules[name])
	}
	for i := 0; i < len(reached); i++ {
		for _, def := range reached[i].Rules {
			ast.WalkRefs(def, func(ref ast.Ref) bool {
				if ref.HasPrefix(ast.InputRootRef) {
					r.addInput(ref.StringPrefix()[1:])
				} else if ref.HasPrefix(ast.DefaultRootRef) {
					for _, used := range rulesAt(c, ref) {
						if !slices.Contains(reached, used.Module) {
							reached = append(reached, used.Module)
						}
					}
				}
				return false
			})
		}
	}
}

// rulesAt returns every rule that a reference may lead to.
func rulesAt(c *ast.Compiler, ref ast.Ref) []*ast.Rule {
	return c.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
}

func (r reads) addInput(path ast.Ref) {
	key := ""
	if len(path) > 0 {
		key = string(path[0].Value.(ast.String))
	}
	if key == "state" && len(path) > 1 {
		key += "." + string(path[1].Value.(ast.String))
	}
	r[key] = true
}
