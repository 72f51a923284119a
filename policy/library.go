package policy

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/reins/reins/internal/regofile"
)

// builtinLibrary returns the names of the built-in files that are no rules.
func builtinLibrary(files []sourceFile, modules map[string]*ast.Module) (names []string) {
	for _, f := range files {
		if m := modules[f.Name]; f.Builtin && m != nil && !m.Package.Path.HasPrefix(rulesRoot) {
			names = append(names, f.Name)
		}
	}
	return names
}

// checkLibraryNames finds definitions that Rego would merge with a built-in
// helper's, which would change what that helper means to every rule.
func checkLibraryNames(files []sourceFile, modules map[string]*ast.Module, found *problems) {
	taken := map[string]*ast.Rule{}
	for _, name := range builtinLibrary(files, modules) {
		for _, def := range modules[name].Rules {
			taken[regofile.PathOf(def).String()] = def
		}
	}
	for _, f := range files {
		if f.Builtin {
			continue
		}
		for _, def := range modules[f.Name].Rules {
			if path := regofile.PathOf(def).String(); taken[path] != nil {
				found.add(at(def.Location), "%s is built in, at %s; rename yours, or move it to a package reins.lib.NAME", path, at(taken[path].Location))
			}
		}
	}
}

// dropUnusedLibrary takes out of modules the built-in library files that nothing
// refers to, since every start would pay to compile them. It returns the files
// that are left.
func dropUnusedLibrary(files []sourceFile, modules map[string]*ast.Module) []sourceFile {
	unused := regofile.Unused(modules, builtinLibrary(files, modules))
	for _, name := range unused {
		delete(modules, name)
	}
	return slices.DeleteFunc(slices.Clone(files), func(f sourceFile) bool { return slices.Contains(unused, f.Name) })
}
