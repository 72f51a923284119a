package policy

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/reins/reins/rego"
	"github.com/reins/reins/taskstate"
)

type schemaOfInput struct {
	// document is the union of the points' schemas.
	document map[string]any
	// points says where each key that is not common to all points exists.
	points map[string][]string
}

var inputSchema = sync.OnceValue(func() schemaOfInput {
	s := schemaOfInput{points: map[string][]string{}}
	var keys struct {
		Properties map[string]struct {
			Points []string `json:"x-points"`
		}
	}
	text, err := rego.Files.ReadFile("schemas/input.json")
	if err := errors.Join(err, json.Unmarshal(text, &s.document), json.Unmarshal(text, &keys)); err != nil {
		panic("policy: the embedded input schema is broken: " + err.Error())
	}
	for key, property := range keys.Properties {
		if property.Points != nil {
			s.points[key] = property.Points
		}
	}
	return s
})

// typeSchemas returns the schemas for OPA's type checker: the input's, and those
// that METADATA can name, schema.input and schema.POINT.
func typeSchemas() *ast.SchemaSet {
	input := inputSchema()
	union := loosen(input.document).(map[string]any)
	set := ast.NewSchemaSet()
	set.Put(ast.SchemaRootRef, union)
	set.Put(ast.SchemaRootRef.Append(ast.StringTerm("input")), union)
	for _, point := range taskstate.Points() {
		document, properties := maps.Clone(union), maps.Clone(union["properties"].(map[string]any))
		maps.DeleteFunc(properties, func(key string, _ any) bool {
			return input.points[key] != nil && !slices.Contains(input.points[key], string(point))
		})
		document["properties"] = properties
		set.Put(ast.SchemaRootRef.Append(ast.StringTerm(string(point))), document)
	}
	return set
}

// loosen copies a schema, with any value allowed where it has a list of types. OPA
// takes one type from such a list, and has no way to read "or null" but as
// "anything". What is below these fields is checked by package inputflow.
func loosen(node any) any {
	switch node := node.(type) {
	case []any:
		items := make([]any, len(node))
		for i, item := range node {
			items[i] = loosen(item)
		}
		return items
	case map[string]any:
		object := make(map[string]any, len(node))
		for key, value := range node {
			object[key] = loosen(value)
		}
		if _, several := object["type"].([]any); several {
			return map[string]any{}
		}
		return object
	}
	return node
}
