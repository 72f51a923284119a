package engine

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/model"
)

// chat is what a run remembers of a chat client's last request.
type chat struct {
	// digests stand for its messages.
	digests []string
	// usage and stop are those of the model since.
	usage model.Usage
	stop  model.Stop
}

func (c *chat) take(e *event.Event) {
	if e.Type == event.ClientSent {
		*c = chat{digests: append(c.digests[:min(max(e.Sent.Kept, 0), len(c.digests))], e.Digests...)}
	}
	if c.usage = c.usage.Add(e.Usage); e.Response != nil {
		c.stop = e.Response.Stop
	}
}

// digest begins with the first letter of the message's role.
func digest(m model.Message) string {
	var b []byte
	add := func(parts ...string) {
		for _, part := range parts {
			b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
		}
	}
	add(m.Text, m.CallID)
	for _, c := range m.Calls {
		add(c.ID, c.Name, c.Arguments)
	}
	for _, image := range m.Images {
		add(image.URL, string(image.Data))
	}
	sum := sha256.Sum256(b)
	return string(m.Role[:min(1, len(m.Role))]) + base64.RawURLEncoding.EncodeToString(sum[:12])
}

// sending is a conversation, compared with the one before it.
type sending struct {
	messages        []model.Message
	digests, before []string
	kept            int
	rewritten       bool
}

func (c *chat) compare(messages []model.Message) *sending {
	s := &sending{messages: messages, digests: make([]string, len(messages)), before: c.digests}
	for i, m := range messages {
		s.digests[i] = digest(m)
		if s.kept == i && i < len(c.digests) && s.digests[i] == c.digests[i] {
			s.kept++
		}
	}
	s.rewritten = s.kept < len(c.digests)
	return s
}

func (s *sending) repeated() bool { return s.kept == len(s.digests) && s.kept == len(s.before) }

// checkAgainst marks the conversation as rewritten if it adds anything to the last
// one but this reply, the results of its calls and words of the user.
func (s *sending) checkAgainst(reply model.Reply) {
	issued := func(id string) int {
		return slices.IndexFunc(reply.Calls, func(c model.Call) bool { return c.ID == id })
	}
	altered := func(c model.Call) bool {
		i := issued(c.ID)
		arguments, _ := canonical(c.Arguments)
		return i < 0 || c.Name != reply.Calls[i].Name || string(arguments) != reply.Calls[i].Arguments
	}
	for i, m := range s.messages[s.kept:] {
		switch text := strings.TrimSpace(m.Text); m.Role {
		case model.RoleAssistant:
			// Many clients drop what was said beside the calls.
			reworded := text != strings.TrimSpace(reply.Text) && (text != "" || len(m.Calls) == 0)
			s.rewritten = s.rewritten || i > 0 || reworded || slices.ContainsFunc(m.Calls, altered)
		case model.RoleTool:
			s.rewritten = s.rewritten || issued(m.CallID) < 0
		}
	}
}

// afterLastReply splits off the digests that follow the assistant's last message.
func afterLastReply(digests []string) (reply string, rest []string) {
	for i, d := range slices.Backward(digests) {
		if strings.HasPrefix(d, "a") {
			return d, digests[i+1:]
		}
	}
	return "", digests
}

// isNewWords reports whether a message is the user's, and one that the run has not
// heard. In a rewritten conversation, only what follows the last reply can be.
func (s *sending) isNewWords(i int) bool {
	if i < s.kept || s.messages[i].Role != model.RoleUser {
		return false
	}
	if !s.rewritten {
		return true
	}
	reply, rest := afterLastReply(s.digests)
	replyBefore, restBefore := afterLastReply(s.before)
	sameTurn := reply == replyBefore && s.kept < len(s.before)
	return i >= len(s.digests)-len(rest) && (!sameTurn || !slices.Contains(restBefore, s.digests[i]))
}

// newWords joins the messages of the user that the run has not heard.
func (s *sending) newWords() (words string, images []model.Image) {
	var texts []string
	for i, m := range s.messages {
		if s.isNewWords(i) {
			texts, images = append(texts, m.Text), append(images, m.Images...)
		}
	}
	return strings.TrimSpace(strings.Join(texts, "\n\n")), images
}

// resultOf returns the first new result for a call.
func (s *sending) resultOf(id string) (model.Message, bool) {
	for _, m := range s.messages[s.kept:] {
		if m.Role == model.RoleTool && m.CallID == id {
			return m, true
		}
	}
	return model.Message{}, false
}

func (s *sending) hasCall(id string) bool {
	return slices.ContainsFunc(s.messages[s.kept:], func(m model.Message) bool {
		return slices.ContainsFunc(m.Calls, func(c model.Call) bool { return c.ID == id })
	})
}

// ignored returns the messages that are in no other event: those of a rewritten
// conversation that are neither old, nor new words, nor about the reply's calls.
func (s *sending) ignored(reply model.Reply) (messages []model.Message) {
	if !s.rewritten {
		return nil
	}
	known := make(map[string]bool, len(s.before))
	for _, d := range s.before {
		known[d] = true
	}
	for i, m := range s.messages {
		taken := slices.ContainsFunc(reply.Calls, func(c model.Call) bool { return c.ID == m.CallID })
		if !known[s.digests[i]] && !taken && !s.isNewWords(i) {
			messages = append(messages, m)
		}
	}
	return messages
}
