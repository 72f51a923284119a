package mcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/model"
	"github.com/reins/reins/tool"
)

// imageTypes are those that providers take. Another would fail every later request
// of the run.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

func result(reply *sdk.CallToolResult) (tool.Result, error) {
	if reply.NeedsInput() {
		return tool.Result{}, errors.New("the tool stopped to ask for input, which Reins does not give to servers; part of the call may have taken effect")
	}
	var p parts
	for _, content := range reply.Content {
		p.add(content)
	}
	// Servers repeat structured content as text, in words meant for a model.
	if reply.StructuredContent != nil && !p.hasText && len(p.images) == 0 {
		p.addStructured(reply.StructuredContent)
	}
	text := strings.Join(p.texts, "\n")
	if reply.IsError {
		return tool.Result{Images: p.images}, errors.New(cmp.Or(text, "the tool failed, and did not say why"))
	}
	return tool.Result{Text: text, Images: p.images}, nil
}

// parts collects a result. What a model cannot take is named, not dropped.
type parts struct {
	texts   []string
	images  []model.Image
	hasText bool
}

func (p *parts) note(format string, args ...any) {
	p.texts = append(p.texts, "["+fmt.Sprintf(format, args...)+"]")
}

func (p *parts) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		if c.Text != "" {
			p.texts, p.hasText = append(p.texts, c.Text), true
		}
	case *sdk.ImageContent:
		p.addBinary(c.MIMEType, c.Data)
	case *sdk.AudioContent:
		p.addBinary(c.MIMEType, c.Data)
	case *sdk.ResourceLink:
		p.note("link to %s", strings.Join(strings.Fields(c.URI+" "+c.Name+" "+c.Description), " "))
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			p.addResource(c.Resource)
		}
	default:
		p.note("content of an unknown kind is left out")
	}
}

func (p *parts) addResource(r *sdk.ResourceContents) {
	p.note("resource %s", r.URI)
	switch {
	case len(r.Blob) == 0:
		p.add(&sdk.TextContent{Text: r.Text})
	case strings.HasPrefix(r.MIMEType, "text/"):
		p.add(&sdk.TextContent{Text: strings.ToValidUTF8(string(r.Blob), "\uFFFD")})
	default:
		p.addBinary(r.MIMEType, r.Blob)
	}
}

func (p *parts) addBinary(mediaType string, data []byte) {
	if mediaType = strings.ToLower(mediaType); slices.Contains(imageTypes, mediaType) {
		p.images = append(p.images, model.Image{MediaType: mediaType, Data: data})
		return
	}
	p.hasText = true // or the same bytes could come back as structured content
	p.note("%d bytes of %s are left out", len(data), cmp.Or(mediaType, "binary data"))
}

func (p *parts) addStructured(v any) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // it was decoded from JSON
	p.texts = append(p.texts, strings.TrimSpace(text.String()))
	if inexact(v) {
		p.note("numbers of 16 digits or more may have been rounded")
	}
}

// inexact reports whether the SDK, which decodes to float64, may have changed a
// whole number in v, such as an id.
func inexact(v any) bool {
	switch v := v.(type) {
	case float64:
		return math.Abs(v) >= 1<<53
	case []any:
		return slices.ContainsFunc(v, inexact)
	case map[string]any:
		return inexact(slices.Collect(maps.Values(v)))
	}
	return false
}
