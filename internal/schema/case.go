package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// checkCase follows v with all the schemas that may apply to it.
func checkCase(schemas []*jsonschema.Schema, v any) error {
	switch v := v.(type) {
	case map[string]any:
		return checkKeys(expand(schemas), v)
	case []any:
		var forItems []*jsonschema.Schema
		for _, s := range expand(schemas) {
			tuple, _ := s.Items.([]*jsonschema.Schema)
			each, _ := s.Items.(*jsonschema.Schema)
			forItems = append(slices.Concat(forItems, tuple, s.PrefixItems), each, s.Items2020)
		}
		for _, item := range v {
			if err := checkCase(forItems, item); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkKeys(schemas []*jsonschema.Schema, object map[string]any) error {
	declared := map[string]bool{}
	// spelt has the spelling in use for each folded key.
	spelt := map[string]string{}
	for _, s := range schemas {
		for name := range s.Properties {
			declared[name], spelt[fold(name)] = true, name
		}
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if other, taken := spelt[fold(key)]; taken && !declared[key] {
			return fmt.Errorf("the key %.64q must be spelt %.64q, and given once", key, other)
		}
		spelt[fold(key)] = key
		var forValue []*jsonschema.Schema
		for _, s := range schemas {
			others, _ := s.AdditionalProperties.(*jsonschema.Schema)
			forValue = slices.AppendSeq(append(forValue, cmp.Or(s.Properties[key], others)), maps.Values(s.PatternProperties))
		}
		if err := checkCase(forValue, object[key]); err != nil {
			return err
		}
	}
	return nil
}

func fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }

// expand returns the schemas with all that they refer to or combine, each once.
func expand(schemas []*jsonschema.Schema) []*jsonschema.Schema {
	var all []*jsonschema.Schema
	for queue := slices.Clone(schemas); len(queue) > 0; queue = queue[1:] {
		if s := queue[0]; s != nil && !slices.Contains(all, s) {
			all = append(all, s)
			queue = slices.AppendSeq(append(slices.Concat(queue, s.AllOf, s.AnyOf, s.OneOf), s.Ref, s.Then, s.Else), maps.Values(s.DependentSchemas))
		}
	}
	return all
}
