// Package schema checks values against JSON Schemas.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/reins/reins/internal/clip"
)

// maxProblems is how many of a value's problems an error lists.
const maxProblems = 5

// Schema is a compiled schema. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Compile reads a schema, which can refer to no file or URL.
func Compile(text []byte) (*Schema, error) {
	const url = "reins:///schema"
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource(url, doc); err != nil {
		return nil, err
	}
	compiled, err := c.Compile(url)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = describe(invalid.Err)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a valid JSON Schema: %w", err)
	}
	return &Schema{compiled}, nil
}

// Check returns a one-line error if v, made of what encoding/json decodes to,
// does not match.
//
// It also rejects a key that differs from a declared one only by case. Many JSON
// decoders, Go's included, would give the value of "Amount" to a tool, while a
// rule about "amount" never saw it.
func (s *Schema) Check(v any) error {
	if err := s.compiled.Validate(v); err != nil {
		return describe(err)
	}
	return checkCase(s.compiled, v, map[*jsonschema.Schema]bool{})
}

// checkCase follows schema through v. seen holds the schemas that have been
// applied to v itself, since they can refer to each other.
func checkCase(schema *jsonschema.Schema, v any, seen map[*jsonschema.Schema]bool) error {
	if schema == nil || seen[schema] {
		return nil
	}
	seen[schema] = true
	var errs []error
	descend := func(sub any, v any) {
		if sub, ok := sub.(*jsonschema.Schema); ok && sub != nil {
			errs = append(errs, checkCase(sub, v, map[*jsonschema.Schema]bool{}))
		}
	}
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if sub, declared := schema.Properties[key]; declared {
				descend(sub, v[key])
				continue
			}
			for name := range schema.Properties {
				if strings.EqualFold(name, key) {
					return fmt.Errorf("the key %q must be spelt %q", key, name)
				}
			}
			descend(schema.AdditionalProperties, v[key])
		}
	case []any:
		for _, item := range v {
			descend(schema.Items, item)
			descend(schema.Items2020, item)
		}
	default:
		return nil
	}
	for _, sub := range slices.Concat([]*jsonschema.Schema{schema.Ref}, schema.AllOf, schema.AnyOf, schema.OneOf) {
		errs = append(errs, checkCase(sub, v, seen))
	}
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

func describe(err error) error {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	printer := message.NewPrinter(language.English)
	var problems []string
	var collect func(*jsonschema.ValidationError)
	collect = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			collect(cause)
		}
		if len(e.Causes) == 0 {
			problem := e.ErrorKind.LocalizedString(printer)
			if len(e.InstanceLocation) > 0 {
				problem = strings.Join(e.InstanceLocation, ".") + ": " + problem
			}
			problems = append(problems, clip.Line(problem, 300))
		}
	}
	collect(invalid)
	slices.Sort(problems)
	problems = slices.Compact(problems)
	return errors.New(strings.Join(problems[:min(len(problems), maxProblems)], "; "))
}
