package openai

import (
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/reins/reins/model"
)

// echo is the JSON in Reply.Echo and Call.Echo: what a provider sent that it
// wants back. Journals keep it, so its field names must not change.
type echo struct {
	// Author is the host and model that sent it. Another would reject it.
	Author string `json:"author"`
	// ReasoningContent says to send Message.Reasoning as reasoning_content.
	ReasoningContent bool `json:"reasoning_content,omitempty"`
	// Details are OpenRouter's reasoning_details.
	Details []echoDetail `json:"details,omitempty"`
	// ExtraContent holds Gemini's thought signature.
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// detailFields is an entry of reasoning_details. It is a map because fields
// that we do not know must go back too.
type detailFields map[string]json.RawMessage

// echoDetail is a detail whose text, if Message.Reasoning has it too, is
// replaced by a reference.
type echoDetail struct {
	Fields detailFields `json:"fields"`
	Text   *span        `json:"text,omitempty"`
}

// span is a range of bytes in Message.Reasoning.
type span struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	CRC  uint32 `json:"crc"`
}

// unsigned is what Gemini accepts for a call that has lost its signature.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func (m *Model) author() string { return m.endpoint.url.Hostname() + "/" + m.cfg.Name }

func (e echo) encode(author string) json.RawMessage {
	if !e.ReasoningContent && len(e.Details) == 0 && len(e.ExtraContent) == 0 {
		return nil
	}
	e.Author = author
	data, _ := json.Marshal(e) // its raw parts came out of valid JSON
	return data
}

// decodeEcho returns the zero echo for one that author did not write.
func decodeEcho(data json.RawMessage, author string) echo {
	var e echo
	if len(data) == 0 || json.Unmarshal(data, &e) != nil || e.Author != author {
		return echo{}
	}
	return e
}

// restoreEcho adds to out, the encoding of msg, what the provider wants back.
func (m *Model) restoreEcho(out *chatMessage, msg model.Message) {
	p, author := m.endpoint.provider, m.author()
	if p == providerGroq {
		return
	}
	e := decodeEcho(msg.Echo, author)
	if e.ReasoningContent || p == providerDeepSeek && len(msg.Calls) > 0 {
		out.ReasoningContent = &msg.Reasoning
	}
	out.ReasoningDetails = restoreDetails(e.Details, msg.Reasoning)
	out.ExtraContent = e.ExtraContent
	for i, c := range msg.Calls {
		out.ToolCalls[i].ExtraContent = decodeEcho(c.Echo, author).ExtraContent
	}
	// Gemini signs only the first of parallel calls.
	if p == providerGemini && len(msg.Calls) > 0 && out.ToolCalls[0].ExtraContent == nil {
		out.ToolCalls[0].ExtraContent = json.RawMessage(unsigned)
	}
}

// restoreDetails returns nil if the reasoning has been changed, since its
// signatures would no longer hold.
func restoreDetails(details []echoDetail, reasoning string) []detailFields {
	var out []detailFields
	for _, d := range details {
		if s := d.Text; s != nil {
			if d.Fields == nil || s.From < 0 || s.From > s.To || s.To > len(reasoning) || checksum(reasoning[s.From:s.To]) != s.CRC {
				return nil
			}
			d.Fields.setText(reasoning[s.From:s.To])
		}
		out = append(out, d.Fields)
	}
	return out
}

func checksum(s string) uint32 { return crc32.ChecksumIEEE([]byte(s)) }

// echoBuilder collects a message's echo as it streams in.
type echoBuilder struct {
	reasoningContent bool
	fromGroq         bool // which rejects its own reasoning, even behind a proxy
	extraContent     opaque
	details          []*detail
}

// detail is an entry of reasoning_details being put together.
type detail struct {
	fields detailFields
	text   strings.Builder
}

// addDetails returns the text in pieces and the size of what else it keeps.
func (b *echoBuilder) addDetails(pieces []detailFields) (text string, size int) {
	const fieldOverhead = len(`"":,`)
	var all strings.Builder
	for _, p := range pieces {
		if len(p) == 0 {
			continue
		}
		s := p.get(p.textKey())
		if n := len(b.details); n == 0 || !b.details[n-1].continuedBy(p, s) {
			b.details = append(b.details, &detail{fields: detailFields{}})
		}
		d := b.details[len(b.details)-1]
		d.text.WriteString(s)
		all.WriteString(s)
		if s != "" {
			p[p.textKey()] = json.RawMessage(`""`)
		}
		for key, value := range p {
			if old, ok := d.fields[key]; !ok || !slices.Equal(old, value) && p.has(key) {
				d.fields[key] = value
				size += len(key) + len(value) + fieldOverhead
			}
		}
	}
	return all.String(), size
}

// continuedBy reports whether p, whose text is s, is a further piece of d.
// Text comes in pieces and a signature ends it; encrypted entries come whole.
func (d *detail) continuedBy(p detailFields, s string) bool {
	if kind := p.get("type"); kind != "reasoning.text" && kind != "reasoning.summary" || !d.fields.has("type") {
		return false
	}
	for _, key := range []string{"type", "index", "id"} {
		if p.has(key) && d.fields.has(key) && !slices.Equal(p[key], d.fields[key]) {
			return false
		}
	}
	return !d.fields.has("signature") || s == "" && !p.has("signature")
}

func (b *echoBuilder) build(author, reasoning string) json.RawMessage {
	if b.fromGroq {
		return nil
	}
	// maxGap allows for the separators that providers put between details.
	const maxGap = 16
	e := echo{ReasoningContent: b.reasoningContent, ExtraContent: json.RawMessage(b.extraContent)}
	at := 0
	for _, d := range b.details {
		out := echoDetail{Fields: maps.Clone(d.fields)}
		if s := d.text.String(); s != "" {
			if i := strings.Index(reasoning[at:min(at+len(s)+maxGap, len(reasoning))], s); i >= 0 {
				out.Text = &span{From: at + i, To: at + i + len(s), CRC: checksum(s)}
				at = out.Text.To
			} else {
				out.Fields.setText(s)
			}
		}
		e.Details = append(e.Details, out)
	}
	return e.encode(author)
}

func (f detailFields) has(key string) bool {
	v := f[key]
	return len(v) > 0 && string(v) != "null" && string(v) != `""`
}

func (f detailFields) get(key string) string {
	var t text
	_ = json.Unmarshal(f[key], &t) // a missing field is empty
	return string(t)
}

func (f detailFields) textKey() string {
	if f.get("type") == "reasoning.summary" {
		return "summary"
	}
	return "text"
}

func (f detailFields) setText(s string) {
	f[f.textKey()], _ = json.Marshal(s) // a string always encodes
}
