package openai

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/reins/reins/model"
)

// chatRequest is go-openai's request, but for the fields where that would drop
// a zero or has no room for what a provider wants back.
type chatRequest struct {
	sdk.ChatCompletionRequest
	Temperature *float64      `json:"temperature,omitempty"`
	Messages    []chatMessage `json:"messages"`
}

type chatMessage struct {
	Role model.Role `json:"role"`
	// Content is a string or a []sdk.ChatMessagePart. It is sent even if empty.
	Content          any             `json:"content"`
	ToolCalls        []chatCall      `json:"tool_calls,omitempty"`
	ToolCallID       string          `json:"tool_call_id,omitempty"`
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	ReasoningDetails []detailFields  `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`
}

type chatCall struct {
	sdk.ToolCall
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// reasoningModel matches the OpenAI models that reject max_tokens, wherever
// they are served.
var reasoningModel = regexp.MustCompile(`^(o\d|gpt-[5-9])`)

// encode returns the body of the chat completion for req.
func (m *Model) encode(req model.Request) ([]byte, error) {
	p := m.endpoint.provider
	body := chatRequest{Temperature: m.cfg.Temperature, Messages: make([]chatMessage, len(req.Messages))}
	body.Model = m.cfg.Name
	body.Stream = m.cfg.Stream
	if m.cfg.Stream && p != providerMistral { // Mistral sends usage unasked and rejects unknown fields
		body.StreamOptions = &sdk.StreamOptions{IncludeUsage: true}
	}
	if p == providerOpenAI || p == providerAzure || reasoningModel.MatchString(m.cfg.Name) {
		body.MaxCompletionTokens = m.cfg.MaxTokens
	} else {
		body.MaxTokens = m.cfg.MaxTokens //nolint:staticcheck // most other servers know only this name
	}
	for i, msg := range req.Messages {
		body.Messages[i] = encodeMessage(msg)
		if msg.Role == model.RoleAssistant {
			m.restoreEcho(&body.Messages[i], msg)
		}
	}
	for _, t := range req.Tools {
		body.Tools = append(body.Tools, encodeTool(t))
	}
	if len(req.Schema) > 0 {
		// Not strict: that mode accepts only a subset of JSON Schema.
		body.ResponseFormat = &sdk.ChatCompletionResponseFormat{
			Type:       sdk.ChatCompletionResponseFormatTypeJSONSchema,
			JSONSchema: &sdk.ChatCompletionResponseFormatJSONSchema{Name: "reply", Schema: req.Schema},
		}
	}

	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(body)
	return buf.Bytes(), err
}

func encodeMessage(msg model.Message) chatMessage {
	out := chatMessage{Role: msg.Role, Content: msg.Text, ToolCallID: msg.CallID}
	if len(msg.Images) > 0 {
		out.Content = encodeParts(msg)
	}
	for _, c := range msg.Calls {
		if strings.TrimSpace(c.Arguments) == "" {
			c.Arguments = "{}" // servers parse the arguments of earlier calls
		}
		out.ToolCalls = append(out.ToolCalls, chatCall{ToolCall: sdk.ToolCall{
			ID:       c.ID,
			Type:     sdk.ToolTypeFunction,
			Function: sdk.FunctionCall{Name: cmp.Or(c.Name, "unnamed"), Arguments: c.Arguments},
		}})
	}
	return out
}

func encodeParts(msg model.Message) []sdk.ChatMessagePart {
	var parts []sdk.ChatMessagePart
	if msg.Text != "" {
		parts = append(parts, sdk.ChatMessagePart{Type: sdk.ChatMessagePartTypeText, Text: msg.Text})
	}
	for _, img := range msg.Images {
		mediaType := cmp.Or(img.MediaType, http.DetectContentType(img.Data))
		url := "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(img.Data)
		parts = append(parts, sdk.ChatMessagePart{
			Type:     sdk.ChatMessagePartTypeImageURL,
			ImageURL: &sdk.ChatMessageImageURL{URL: url},
		})
	}
	return parts
}

func encodeTool(t model.Tool) sdk.Tool {
	if len(t.Parameters) == 0 {
		t.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return sdk.Tool{
		Type:     sdk.ToolTypeFunction,
		Function: &sdk.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: t.Parameters},
	}
}
