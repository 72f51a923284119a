package policy

import (
	"encoding/json"
	"errors"
	"sync"

	"github.com/reins/reins/rego"
)

type schemaOfInput struct {
	// document is the union of the points' schemas.
	document any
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
