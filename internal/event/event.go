// Package event defines the events of a run and their stored form.
//
// An [Event] has two parts. The [Envelope] says what happened, stays for good
// and feeds the trace, so nothing that a user, a model or a tool wrote may go
// in it. The [Content] holds those words and can be erased.
//
// These structs are the record format that docs/record.md describes: fields may
// be added, and none may change its name or meaning. A new one must also be named in
// quick_fields.go.
package event

import (
	"encoding/json"
	"time"

	"github.com/reins/reins/model"
)

// Format is the version of the record format, stated in a run's first event.
const Format = 1

// Type names a kind of event.
type Type string

// The types of event.
const (
	Started         Type = "started"
	Configured      Type = "configured"
	Resumed         Type = "resumed"
	PickedUp        Type = "picked_up"
	Decided         Type = "decided"
	ModelStarted    Type = "model_started"
	ModelReplied    Type = "model_replied"
	ModelFailed     Type = "model_failed"
	CallRejected    Type = "call_rejected"
	ToolStarted     Type = "tool_started"
	ToolFinished    Type = "tool_finished"
	ToolLost        Type = "tool_lost"
	ChildStopped    Type = "child_stopped"
	Compacted       Type = "compacted"
	ProgramStarted  Type = "program_started"
	Programmed      Type = "programmed"
	AuditStarted    Type = "audit_started"
	Audited         Type = "audited"
	Imported        Type = "imported"
	ClientSent      Type = "client_sent"
	Finalized       Type = "finalized"
	Stopped         Type = "stopped"
	Replied         Type = "replied"
	Steered         Type = "steered"
	CancelRequested Type = "cancel_requested"
	Malfunctioned   Type = "malfunctioned"
	// Erased ends a chain whose content is gone. The state machine never sees it.
	Erased Type = "erased"
)

// Event is one entry of a run's history. It is not changed once applied.
type Event struct {
	Envelope
	Content
}

// Envelope is the lasting part of an event.
type Envelope struct {
	Type Type      `json:"type"`
	Time time.Time `json:"time"`
	Derived

	Run       *Run       `json:"run,omitempty"`
	Setup     *Setup     `json:"setup,omitempty"`
	Verdicts  []Verdict  `json:"verdicts,omitempty"`
	Response  *Response  `json:"response,omitempty"`
	Failure   *Failure   `json:"failure,omitempty"`
	Person    *Person    `json:"person,omitempty"`
	Move      *Move      `json:"move,omitempty"`
	ChildStop *ChildStop `json:"child_stop,omitempty"`
	Sent      *Sent      `json:"sent,omitempty"`
	// Sizes are those of the prompt that a step is sent with.
	Sizes Sizes `json:"sizes,omitzero"`
	// How names the way in which the prompt was compacted.
	How string `json:"how,omitempty"`
	// Compact asks for the old steps to be summarised before the next one.
	Compact bool `json:"compact,omitempty"`
	// Caller is the W3C traceparent of whoever reopened or resumed the run.
	Caller string `json:"caller,omitempty"`
	// Key is the public key, in hex, that seals this record.
	Key string `json:"key,omitempty"`
	// ChildHead is the head at which a child run stopped, Use is what it has done up
	// to there, and Labels are those that it has seen.
	Use       *ChildUse `json:"use,omitempty"`
	ChildHead string    `json:"child_head,omitempty"`
	Labels    []string  `json:"labels,omitempty"`
	// Usage and Cost are what this event alone spent.
	Usage model.Usage `json:"usage,omitzero"`
	Cost  float64     `json:"cost,omitempty"`
	// TookUS is how long the policy took to decide, in microseconds.
	TookUS int64 `json:"took_us,omitempty"`
	// Problem says why a call was rejected.
	Problem string `json:"problem,omitempty"`
	// Failed marks a tool's failure, and an audit that did not pass.
	Failed bool `json:"failed,omitempty"`
	// Fixed marks a closing answer that no model wrote.
	Fixed bool `json:"fixed,omitempty"`
}

// Derived is the part of an envelope that follows from the events before it.
// The state machine fills it in, and works it out again at every fold, so that
// a reader of envelopes alone can trust it.
type Derived struct {
	Turn   int `json:"turn,omitempty"`
	Step   int `json:"step,omitempty"`
	Window int `json:"window,omitempty"`

	// Work ties an outcome to its intent.
	Work    string        `json:"work,omitempty"`
	Purpose model.Purpose `json:"purpose,omitempty"`
	Attempt int           `json:"attempt,omitempty"`
	// Retry says that a failed model call will be sent again.
	Retry bool `json:"retry,omitempty"`

	Call string `json:"call,omitempty"`
	// ModelCall is the model's own id for the call, if it gave a plain one.
	ModelCall string `json:"model_call,omitempty"`
	// Tool is set only for a configured tool: any other name is content.
	Tool   string `json:"tool,omitempty"`
	Effect string `json:"effect,omitempty"`
	// Reported marks a result that a client has reported, and Reins has not seen come about.
	Reported bool `json:"reported,omitempty"`
	// Child is the id of the run that does a sub-agent's call or an audit.
	Child string `json:"child,omitempty"`

	// Decision, Rule and Reason are what was enforced.
	Point    string `json:"point,omitempty"`
	Decision string `json:"decision,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Refused  bool   `json:"refused,omitempty"`

	Question  string          `json:"question,omitempty"`
	Status    string          `json:"status,omitempty"`
	Partial   bool            `json:"partial,omitempty"`
	ErrorKind model.ErrorKind `json:"error_kind,omitempty"`
	Totals    Totals          `json:"totals,omitzero"`
}

// Totals is what a run has used when it stops.
type Totals struct {
	ToolCalls int         `json:"tool_calls"`
	Usage     model.Usage `json:"usage"`
	Cost      float64     `json:"cost,omitempty"`
}

// With returns t with what e spent.
func (t Totals) With(e *Event) Totals {
	t.Usage, t.Cost = t.Usage.Add(e.Usage), t.Cost+e.Cost
	return t
}

// Run identifies a run.
type Run struct {
	Format  int               `json:"format"`
	ID      string            `json:"id"`
	TraceID string            `json:"trace_id"`
	Agent   string            `json:"agent,omitempty"`
	User    string            `json:"user,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	// Client says that a client brings the instructions and runs the tools.
	Client bool `json:"client,omitempty"`
	// Caller is the W3C traceparent of the span that the run's trace has joined.
	Caller string `json:"caller,omitempty"`
	// Parent is the run that started this one, at its record ParentSeq, and Seen
	// and Counts the labels and calls that it had by then.
	Counts    map[string]int `json:"counts,omitempty"`
	Parent    string         `json:"parent,omitempty"`
	ParentSeq int64          `json:"parent_seq,omitempty"`
	Seen      []string       `json:"seen,omitempty"`
}

// Setup is the lasting part of a run's configuration.
type Setup struct {
	// Policy is the digest of the archived policy.
	Policy string     `json:"policy"`
	Model  model.Info `json:"model"`
	Limits Limits     `json:"limits"`
	// HoldText says that a rule may withhold the answer, so the model's words
	// are not shown before they have passed.
	HoldText bool `json:"hold_text,omitempty"`
	// Controller names the controller's model, if there is one.
	Controller *model.Info `json:"controller,omitempty"`
	// Audits is how many answers in a row get an audit.
	Audits int `json:"audits,omitempty"`
	// Program says that a program runs before each step.
	Program      bool `json:"program,omitempty"`
	TextProtocol bool `json:"text_protocol,omitempty"`
}

// Limits are the numbers that the state machine works with. Zero tokens, cost
// or duration means no limit.
type Limits struct {
	WindowSteps   int     `json:"window_steps"`
	MaxSteps      int     `json:"max_steps"`
	MaxTokens     int     `json:"max_tokens,omitempty"`
	MaxCost       float64 `json:"max_cost,omitempty"`
	MaxDurationMS int64   `json:"max_duration_ms,omitempty"`
	MaxAttempts   int     `json:"max_attempts"`
	MaxJSONDepth  int     `json:"max_json_depth"`
	ContextTokens int     `json:"context_tokens,omitempty"`
	// ShownResultBytes is how much of one result the model is shown.
	ShownResultBytes int `json:"shown_result_bytes,omitempty"`
}

// Sizes are those of a prompt's parts, in bytes.
type Sizes struct {
	Instructions int `json:"instructions"`
	Tools        int `json:"tools"`
	Messages     int `json:"messages"`
	Results      int `json:"results"`
}

// Total returns the size of the whole prompt.
func (s Sizes) Total() int { return s.Instructions + s.Tools + s.Messages + s.Results }

// The ways of compacting a prompt, beside a model's summary.
const (
	ShrinkOld     = "shrink_old_results"
	SqueezeRecent = "squeeze_recent_results"
	DropImages    = "drop_images"
	StrictForm    = "strict_form"
)

// Sent describes the conversation that a chat client has sent.
type Sent struct {
	// Messages is their number, of which the first Kept are as they were last time.
	Messages int `json:"messages"`
	Kept     int `json:"kept"`
	// Rewritten says that it does not follow from the last one and the reply to that.
	Rewritten bool `json:"rewritten,omitempty"`
}

// Move is the lasting part of what a program chose.
type Move struct {
	Candidates int `json:"candidates,omitempty"`
	// Tools, unless null, are the only ones for this step.
	Tools []string `json:"tools"`
}

// ChildUse is what a child run and those below it have done in all.
type ChildUse struct {
	Steps     int            `json:"steps"`
	ElapsedMS int64          `json:"elapsed_ms"`
	Counts    map[string]int `json:"counts,omitempty"`
	// Unchecked says that it left edits without a check.
	Unchecked bool `json:"unchecked,omitempty"`
}

// ChildStop is a stop of a child run that its parent must follow.
type ChildStop struct {
	Status   string `json:"status"`
	Rule     string `json:"rule,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Question string `json:"question,omitempty"`
	Point    string `json:"point,omitempty"`
	Call     string `json:"call,omitempty"`
	Tool     string `json:"tool,omitempty"`
}

// Verdict is a rule's verdict without its message, which is in
// [Content.Messages] at the same position.
type Verdict struct {
	Rule         string   `json:"rule"`
	Decision     string   `json:"decision"`
	Reason       string   `json:"reason"`
	Mode         string   `json:"mode"`
	Source       string   `json:"source,omitempty"`
	ApproverRole string   `json:"approver_role,omitempty"`
	Controls     []string `json:"controls,omitempty"`
}

// Response describes a model's reply.
type Response struct {
	ID           string     `json:"id,omitempty"`
	Model        string     `json:"model,omitempty"`
	Stop         model.Stop `json:"stop,omitempty"`
	RawStop      string     `json:"raw_stop,omitempty"`
	FirstChunkUS int64      `json:"first_chunk_us,omitempty"`
}

// Failure describes a failed model call.
type Failure struct {
	Kind         model.ErrorKind `json:"kind"`
	Status       int             `json:"status,omitempty"`
	Transient    bool            `json:"transient,omitempty"`
	RetryAfterMS int64           `json:"retry_after_ms,omitempty"`
	BadHistory   bool            `json:"bad_history,omitempty"`
}

// What a person can do to a stopped run.
const (
	Approve = "approve"
	Deny    = "deny"
	Answer  = "answer"
	// Outcome supplies the result of a call that was lost.
	Outcome = "outcome"
	Reopen  = "reopen"
)

// Person says who replied, steered or cancelled.
type Person struct {
	// Act is set for a reply.
	Act           string   `json:"act,omitempty"`
	By            string   `json:"by,omitempty"`
	Roles         []string `json:"roles,omitempty"`
	Authenticated bool     `json:"authenticated,omitempty"`
}

// Why a call can be rejected before any rule sees it.
const (
	UnknownTool      = "unknown_tool"
	InvalidArguments = "invalid_arguments"
)

// Content is the erasable part of an event.
type Content struct {
	// Text is the event's own words: a goal, a reply, a result, an error, an
	// answer or a person's message.
	Text string `json:"text,omitempty"`

	Context      json.RawMessage `json:"context,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
	Tools        []Tool          `json:"tools,omitempty"`

	// Earlier and Later are the messages around the goal of a run that begins in the
	// middle of a conversation.
	Earlier []model.Message `json:"earlier,omitempty"`
	Later   []model.Message `json:"later,omitempty"`
	// Digests stand for a client's messages after those that it has kept, and Ignored
	// are the messages of a rewritten conversation that it had not sent before.
	Digests []string        `json:"digests,omitempty"`
	Ignored []model.Message `json:"ignored,omitempty"`

	Messages []string `json:"messages,omitempty"`

	Reasoning string          `json:"reasoning,omitempty"`
	Calls     []model.Call    `json:"calls,omitempty"`
	Echo      json.RawMessage `json:"echo,omitempty"`
	// Error is the message of a model's failure.
	Error string `json:"error,omitempty"`

	// Arguments are those that a call starts with, or that a question is about.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Images    []model.Image   `json:"images,omitempty"`
	Artifacts []string        `json:"artifacts,omitempty"`

	// Prompt and Memo are a program's words for one step, and for itself.
	Prompt string          `json:"prompt,omitempty"`
	Memo   json.RawMessage `json:"memo,omitempty"`

	// Message and Asks are what the rules said at a stop, and what they ask.
	Message string `json:"message,omitempty"`
	Asks    string `json:"asks,omitempty"`
}

// Tool is the recorded definition of a tool.
type Tool struct {
	model.Tool
	Effect        string   `json:"effect"`
	Labels        []string `json:"labels,omitempty"`
	Idempotent    bool     `json:"idempotent,omitempty"`
	ShellArgument string   `json:"shell_argument,omitempty"`
	// Final says that a result is the answer, Agent that a child run gives it, and
	// Hidden that the model is not told of the tool.
	Final  bool `json:"final,omitempty"`
	Agent  bool `json:"agent,omitempty"`
	Hidden bool `json:"hidden,omitempty"`
	// Client says that a client runs it.
	Client bool `json:"client,omitempty"`
}
