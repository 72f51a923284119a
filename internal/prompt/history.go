// Package prompt builds the messages of a request from what a run has recorded.
package prompt

import (
	"slices"

	"github.com/reins/reins/model"
)

// History is a run's conversation. Messages are only added at the end, so that
// a provider's cache of the prompt's prefix stays valid.
type History struct {
	// messages[0] is the system message, which is left out when empty.
	messages []model.Message
}

// SetInstructions replaces the system message.
func (h *History) SetInstructions(text string) {
	system := model.Message{Role: model.RoleSystem, Text: text}
	// A request handed out earlier may still be reading the old slice.
	h.messages = append([]model.Message{system}, h.messages[min(1, len(h.messages)):]...)
}

// Add appends a message.
func (h *History) Add(m model.Message) {
	if h.messages == nil {
		h.SetInstructions("")
	}
	h.messages = append(h.messages, m)
}

// Messages returns the conversation without copying it.
func (h *History) Messages() []model.Message {
	if len(h.messages) > 0 && h.messages[0].Text == "" {
		return slices.Clip(h.messages[1:])
	}
	return slices.Clip(h.messages)
}
