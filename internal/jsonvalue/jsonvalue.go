// Package jsonvalue reads JSON that leaves no room for two readings, so that a
// rule, a person and a tool all see the same value.
package jsonvalue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxNumber bounds the digits of a number and of its exponent. Rego and the
// schema validator work with exact numbers, where 1e999999999 takes minutes.
const (
	maxNumberDigits   = 400
	maxExponentDigits = 3
)

// Parse reads one JSON value as nil, bool, string, json.Number, []any or
// map[string]any. It rejects repeated keys, and nesting deeper than maxDepth.
func Parse(text string, maxDepth int) (any, error) {
	p := parser{dec: json.NewDecoder(strings.NewReader(text)), maxDepth: maxDepth}
	p.dec.UseNumber()
	v, err := p.value(0)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the JSON ends early")
	}
	if err != nil {
		return nil, err
	}
	if _, err := p.dec.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more text after the JSON value")
	}
	return v, nil
}

// Arguments reads the arguments of a call. Nothing, and null, mean {}.
func Arguments(text string, maxDepth int) (map[string]any, error) {
	if text = strings.TrimSpace(text); text == "" || text == "null" {
		return map[string]any{}, nil
	}
	v, err := Parse(text, maxDepth)
	if err != nil {
		return nil, err
	}
	object, ok := v.(map[string]any)
	if !ok {
		return nil, errors.New("the arguments are not a JSON object")
	}
	return object, nil
}

// Marshal is json.Marshal without HTML escapes. For a value from [Parse] the
// output is canonical: compact, with sorted keys.
func Marshal(v any) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return b.Bytes()[:b.Len()-1], nil
}

// Lenient reads whatever encoding/json would, for JSON that is not ours to reject:
// of a repeated key the last counts, and a number out of range becomes a string.
// Text that is not JSON gives nil.
func Lenient(text string) any {
	var v any
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if dec.Decode(&v) != nil || strings.TrimSpace(text[dec.InputOffset():]) != "" {
		return nil
	}
	return tame(v)
}

func tame(v any) any {
	switch v := v.(type) {
	case json.Number:
		if outOfRange(v) {
			return string(v)
		}
	case []any:
		for i := range v {
			v[i] = tame(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = tame(v[key])
		}
	}
	return v
}

func outOfRange(n json.Number) bool {
	digits, exponent, _ := strings.Cut(strings.ToLower(string(n)), "e")
	return len(digits) > maxNumberDigits || len(strings.TrimLeft(exponent, "+-0")) > maxExponentDigits
}

type parser struct {
	dec      *json.Decoder
	maxDepth int
}

func (p parser) value(depth int) (any, error) {
	token, err := p.dec.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Delim:
		if depth >= p.maxDepth {
			return nil, fmt.Errorf("the JSON is nested more than %d deep", p.maxDepth)
		}
		if token == '{' {
			return p.object(depth + 1)
		}
		return p.array(depth + 1)
	case json.Number:
		if outOfRange(token) {
			return nil, errors.New("a number is out of range")
		}
	}
	return token, nil
}

func (p parser) object(depth int) (any, error) {
	object := map[string]any{}
	for p.dec.More() {
		token, err := p.dec.Token()
		if err != nil {
			return nil, err
		}
		key, _ := token.(string)
		if _, repeated := object[key]; repeated {
			return nil, fmt.Errorf("the key %.64q is repeated", key)
		}
		if object[key], err = p.value(depth); err != nil {
			return nil, err
		}
	}
	_, err := p.dec.Token()
	return object, err
}

func (p parser) array(depth int) (any, error) {
	array := []any{}
	for p.dec.More() {
		v, err := p.value(depth)
		if err != nil {
			return nil, err
		}
		array = append(array, v)
	}
	_, err := p.dec.Token()
	return array, err
}
