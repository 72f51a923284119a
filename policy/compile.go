package policy

import (
	"fmt"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/reins/reins/taskstate"
)

// capabilities are OPA's, less every function whose result depends on anything
// but its arguments.
var capabilities = sync.OnceValue(func() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.AllowNet = []string{}
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool {
		// The certificate checks read the clock, though OPA does not flag them.
		return b.Nondeterministic ||
			b.Name == ast.CryptoX509ParseAndVerifyCertificates.Name ||
			b.Name == ast.CryptoX509ParseAndVerifyCertificatesWithOptions.Name
	})
	return c
})

func parse(name, source string) (*ast.Module, error) {
	return ast.ParseModuleWithOpts(name, source, ast.ParserOptions{ProcessAnnotation: true, Capabilities: capabilities()})
}

// compile goes by stages, and reports every problem of the first stage that has
// any. It returns the files that the policy needs.
func (p *Policy) compile(files []sourceFile, c Config) ([]sourceFile, error) {
	var found problems
	modules := map[string]*ast.Module{}
	for _, f := range files {
		m, err := parse(f.Name, f.Source)
		if err != nil {
			found.addOPA(f.Name, err)
		}
		if modules[f.Name] != nil {
			found.add(f.Name, "a built-in file has this name; rename the folder")
		}
		modules[f.Name] = m
	}
	if err := found.err(); err != nil {
		return nil, err
	}

	p.rules = findRules(files, modules, &found)
	if !c.archived {
		checkLibraryNames(files, modules, &found)
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	checkNothingEmpty(c.Paths, files, p.rules, &found)
	configure(p.rules, c.Rules, &found)
	if err := found.err(); err != nil {
		return nil, err
	}

	for _, r := range p.rules {
		for _, name := range r.files {
			if r.mode == taskstate.Off {
				delete(modules, name)
				continue
			}
			checkVerdictLiterals(modules[name], (*problems)(&p.warnings))
			tag(modules[name], r)
		}
	}
	if !c.archived {
		files = dropUnusedLibrary(files, modules)
	}
	for _, f := range files {
		if m := modules[f.Name]; m != nil && !f.Builtin {
			checkTimeZones(m, &found)
		}
	}
	settings := settingsOf(p.rules, &found)
	p.typeCheck(modules, settings, &found)
	if err := found.err(); err != nil {
		return nil, err
	}
	// A later version may look harder, and an archived policy must still load.
	if !c.archived {
		p.checkFlow(files, c.Rules, &found)
	}
	if err := found.err(); err != nil {
		return nil, err
	}
	p.store = inmem.NewFromObjectWithOpts(map[string]any{"settings": settings}, inmem.OptReturnASTValuesOnRead(true))
	p.plan()
	return files, nil
}

func (p *Policy) typeCheck(modules map[string]*ast.Module, settings map[string]any, found *problems) {
	const name = "builtin/settings"
	source, err := settingsModule(settings)
	if err == nil {
		modules[name], err = parse(name, source)
	}
	if err != nil {
		found.addOPA(name, err)
		return
	}
	p.compiler = ast.NewCompiler().WithCapabilities(capabilities()).WithSchemas(typeSchemas()).WithUseTypeCheckAnnotations(true)
	p.compiler.Compile(modules)

	// These say more than the type checker would about the same mistakes.
	checkReferences(p.compiler, settings, found)
	if p.compiler.Failed() && len(*found) == 0 {
		found.addOPA("", p.compiler.Errors)
	}
}

// taggedPrefix starts the names of the sets that tag makes.
const taggedPrefix = "__tagged_"

// tag makes each verdict say which definition gave it. It turns
//
//	before_tool contains V if …
//
// into "__tagged_before_tool contains [N, V] if …", where N counts the rule's
// definitions at that point. The plain set is rebuilt from the tagged one, for
// any Rego that reads it.
func tag(m *ast.Module, r *rule) {
	tagged := map[string]bool{}
	for _, def := range m.Rules {
		point := nameOf(def)
		if !isPoint(point) {
			continue
		}
		definitions := r.definitions[taskstate.Point(point)]
		n := slices.IndexFunc(definitions, func(d definition) bool { return d.node == def })
		head := def.Head
		head.Name = ast.Var(taggedPrefix + point)
		head.Reference = ast.Ref{ast.NewTerm(head.Name).SetLocation(head.Location)}
		head.Key = ast.ArrayTerm(ast.IntNumberTerm(n), head.Key).SetLocation(head.Key.Location)
		if !tagged[point] {
			tagged[point] = true
			plain := ast.MustParseRule(fmt.Sprintf("%s contains %[2]spair[1] if { some %[2]spair in %[2]s%[1]s }", point, taggedPrefix))
			ast.WalkNodes(plain, func(n ast.Node) bool {
				n.SetLoc(def.Location)
				return false
			})
			plain.Module = m
			m.Rules = append(m.Rules, plain)
		}
	}
}
