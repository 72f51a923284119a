package markup

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins/reins/internal/jsonvalue"
	"github.com/reins/reins/model"
)

// maxDepth only guards the reading of a call's wrapper. Its arguments are checked
// later, against the run's own limit.
const maxDepth = 1000

// Read returns the reply with its reasoning moved out of the text, and under the
// text protocol its calls too. The error says how the reply breaks the protocol.
func Read(reply model.Reply, protocol bool) (model.Reply, error) {
	if !strings.Contains(reply.Text, "<") {
		return reply, nil
	}
	var parts [Final + 1]strings.Builder
	var blocks []*strings.Builder
	tagged, final := false, false
	s := Splitter{
		Protocol: protocol,
		Begin: func(kind Kind) {
			tagged, final = true, final || kind == Final
			if kind == Call || kind == Calls {
				blocks = append(blocks, new(strings.Builder))
			}
		},
		Emit: func(kind Kind, piece string) {
			if kind == Call || kind == Calls {
				blocks[len(blocks)-1].WriteString(piece)
			} else {
				parts[kind].WriteString(piece)
			}
		},
	}
	s.Write(withOpeningTag(reply.Text))
	unclosed := s.Close()
	if !tagged {
		return reply, nil
	}
	reply.Text = strings.TrimLeft(parts[Text].String(), " \t\r\n")
	reply.Reasoning += strings.TrimSpace(parts[Reasoning].String())
	if final {
		reply.Text = strings.TrimSpace(parts[Final].String())
	}
	if unclosed == Call || unclosed == Calls {
		return reply, fmt.Errorf("<%s> is not closed", names[unclosed])
	}
	for _, block := range blocks {
		calls, err := readCalls(block.String())
		if err != nil {
			return reply, err
		}
		reply.Text, reply.Calls = strings.TrimSpace(reply.Text), append(slices.Clip(reply.Calls), calls...)
	}
	if final && len(reply.Calls) > 0 {
		return reply, errors.New("it holds both a call and a final answer; send the calls first, and the answer once you have their results")
	}
	return reply, nil
}

// withOpeningTag restores the <think> that some chat templates put in the prompt,
// which leaves only the closing tag in the reply, on a line of its own.
func withOpeningTag(text string) string {
	before, _, closed := strings.Cut(text, "\n</think>")
	if closed && !strings.Contains(before, "<think>") && strings.Count(before, "```")%2 == 0 {
		return "<think>" + text
	}
	return text
}

// readCalls reads a block: one call, an array of calls, or <tool_call> blocks.
func readCalls(block string) ([]model.Call, error) {
	if block = strings.TrimSpace(block); strings.HasPrefix(block, "<tool_call>") {
		inner, err := Read(model.Reply{Text: block}, true)
		return inner.Calls, err
	}
	if !strings.HasPrefix(block, "[") {
		block = "[" + block + "]"
	}
	var written []map[string]json.RawMessage
	_, err := jsonvalue.Parse(block, maxDepth)
	if err == nil && (json.Unmarshal([]byte(block), &written) != nil || len(written) == 0) {
		err = errors.New("it is no object")
	}
	if err != nil {
		return nil, fmt.Errorf(`a call must be JSON of the form {"name": …, "arguments": {…}}: %w`, err)
	}
	var calls []model.Call
	for _, w := range written {
		c := model.Call{Arguments: string(w["arguments"])}
		delete(w, "arguments")
		delete(w, "id")
		if json.Unmarshal(w["name"], &c.Name) != nil || c.Name == "" || len(w) > 1 {
			return nil, errors.New(`a call must have the keys "name" and "arguments", and no others`)
		}
		// Arguments in a string are how the native protocol has them.
		if strings.HasPrefix(c.Arguments, `"`) {
			_ = json.Unmarshal([]byte(c.Arguments), &c.Arguments) // it has been parsed above
		}
		calls = append(calls, c)
	}
	return calls, nil
}
