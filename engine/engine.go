// Package engine runs an agent under a policy and records every step.
//
// [New] makes an [Engine] from a model, tools, a policy and a store.
// [Engine.Start] and [Engine.Open] give a [Run], and [Run.Drive] works on it
// until it stops. A stop, even a block or a question, is a [Result] and not an
// error; [Run.Send] takes a person's reply, after which Drive goes on.
//
// To keep a loop of your own, use [Run.Next] and [Run.Report]: Drive is built
// on them.
package engine

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/reins/reins/internal/event"
	"github.com/reins/reins/internal/jsonvalue"
	"github.com/reins/reins/journal"
	"github.com/reins/reins/model"
	"github.com/reins/reins/policy"
	"github.com/reins/reins/taskstate"
	"github.com/reins/reins/tool"
)

// Config describes an agent.
type Config struct {
	// Name identifies the agent in the record, the trace and input.run.agent.
	Name string
	// Instructions are the system message.
	Instructions string
	// Model may be nil if your own loop makes the model calls.
	Model model.Model
	// TextProtocol has tools called through tags in the text, for a model without
	// tool calling.
	TextProtocol bool
	Tools        []tool.Tool
	// Agents are sub-agents, each offered as a tool.
	Agents []Agent
	// OutputSchema, if set, is a JSON Schema that the answer must match. The model
	// gives the answer through a tool named set_output.
	OutputSchema json.RawMessage
	// Program, if set, runs before each step.
	Program Program
	// Policy defaults to the built-in rules.
	Policy *policy.Policy
	// Controller is the model of the policy's controller, with its prices. It
	// defaults to Model.
	Controller       model.Model
	ControllerPrices Prices
	// Store defaults to a [journal.Memory], which does not outlive the process.
	Store  journal.Store
	Limits Limits
	Prices Prices
	// Background leaves the runs that this engine has last written to the workers of
	// a "reins serve" on the same store, whenever they are at work and nobody holds them.
	Background bool
	// SigningKey, an Ed25519 key, seals the record at every stop.
	SigningKey crypto.Signer
	// Secrets, such as the API key, are masked in every text before it is
	// recorded. Those shorter than eight bytes are taken for placeholders.
	Secrets []string
	// Observer is told what happens, in order and one event of a run at a time.
	// The run waits for it, and a panic in it changes nothing.
	Observer func(Event)
	// Cleanup is called whenever Drive is about to return, for whatever reason.
	Cleanup func(Result)
	// Tracer, usually a *trace.Tracer, is shown every record.
	Tracer Tracer
}

// Tracer turns the records of runs into a trace.
type Tracer interface {
	// Follow is called each time a run is read from its first record.
	Follow(run string) journal.Follower
	// Caller returns the W3C traceparent of the span in ctx, or "".
	Caller(ctx context.Context) string
}

// Engine starts and opens the runs of one agent. It is safe for concurrent use.
type Engine struct {
	config Config
	tools  map[string]*boundTool
	// setup is the event that records this configuration, less its time.
	setup  event.Event
	masker *strings.Replacer
	// publicKey is that of the signing key, in hex.
	publicKey string
	// depth is 0 for the main agent, and auditor is nil without audits.
	depth   int
	auditor *Engine
	// clients holds this engine as it is with the tools of recent clients.
	clients *lru.Cache[journal.Hash, *Engine]
}

// New checks c and returns its engine.
func New(c Config) (*Engine, error) {
	if c.Policy == nil {
		var err error
		if c.Policy, err = policy.Load(policy.Config{}); err != nil {
			return nil, err
		}
	}
	if c.Store == nil {
		c.Store = new(journal.Memory)
	}
	if c.Controller == nil {
		c.Controller, c.ControllerPrices = c.Model, c.Prices
	}
	e, err := newEngine(c, 0)
	if err != nil {
		return nil, err
	}
	e.clients, err = lru.New[journal.Hash, *Engine](rememberedClients)
	return e, err
}

func newEngine(c Config, depth int) (_ *Engine, err error) {
	if c.Limits, err = c.Limits.withDefaults(); err != nil {
		return nil, err
	}
	if err := c.Prices.check(c.Limits); err != nil {
		return nil, err
	}
	e := &Engine{config: c, masker: newMasker(c.Secrets), depth: depth}
	if e.publicKey, err = event.KeyOf(c.SigningKey); err != nil {
		return nil, err
	}
	setup := &event.Setup{
		Model: describe(c.Model), Limits: c.Limits.recorded(), HoldText: c.Policy.MayWithholdAnswer(),
		Program: c.Program != nil, TextProtocol: c.TextProtocol,
	}
	// A child's answer is a result to its parent.
	setup.HoldText = setup.HoldText || depth > 0 && slices.ContainsFunc(c.Policy.Rules(), func(r policy.RuleInfo) bool {
		return r.Mode == taskstate.Enforce && slices.Contains(r.Points, taskstate.AtAfterTool)
	})
	setup.Policy, _ = c.Policy.Archive()
	if c.Policy.Controller() != "" {
		if err := c.ControllerPrices.check(c.Limits); err != nil {
			return nil, fmt.Errorf("controller: %w", err)
		}
		setup.Controller = new(describe(c.Controller))
	}
	e.setup.Type, e.setup.Setup, e.setup.Instructions = event.Configured, setup, e.clean(c.Instructions)
	return e, e.equip()
}

func describe(m model.Model) model.Info {
	if d, ok := m.(model.Describer); ok {
		return d.Describe()
	}
	return model.Info{}
}

// Tools returns every tool that a run of this engine or of its sub-agents can
// call, the engine's own included.
func (e *Engine) Tools() []model.Tool {
	var tools []model.Tool
	for _, t := range e.setup.Tools {
		if tools = append(tools, t.Tool); t.Agent {
			tools = append(tools, e.tools[t.Name].agent.Tools()...)
		}
	}
	return tools
}

// Task is what a run is asked to do, and for whom.
type Task struct {
	Goal string
	// ID names the run, with up to 64 letters, digits, hyphens and
	// underscores. Empty means a random one.
	ID string
	// User and Labels are for rules and for finding the run. They outlive
	// erasure, so use ids and not personal details.
	User   string
	Labels map[string]string
	// Context is JSON for rules to read at input.run.context. The model never
	// sees it.
	Context json.RawMessage
	// TraceParent, a W3C traceparent such as an HTTP header has, names the span under
	// which the run's trace goes. With a Tracer it defaults to the span in the context.
	TraceParent string
	// Client, if set, makes it a run whose tools someone else runs. With messages
	// in it, the last of the user's is the goal.
	Client *Client
}

// ErrInput marks a task, reply or outcome that cannot be taken as it is. The run
// is unchanged.
var ErrInput = errors.New("invalid input")

// ErrExists marks a task with the id of another run. It is an [ErrInput] too.
var ErrExists = errors.New("exists already")

// inputError is an [ErrInput] with a message of its own.
type inputError struct{ error }

func (inputError) Is(target error) bool { return target == ErrInput }

func (e inputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

var runID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// Start records a new run. It holds the run until that stops or is closed.
func (e *Engine) Start(ctx context.Context, t Task) (*Run, error) {
	started, err := e.startEvent(t)
	if err != nil {
		return nil, err
	}
	if caller := e.caller(ctx, t.TraceParent); caller != "" {
		started.Run.Caller, started.Run.TraceID = caller, strings.Split(caller, "-")[1]
	}
	return e.start(ctx, started, t.Client)
}

func (e *Engine) start(ctx context.Context, started *event.Event, c *Client) (*Run, error) {
	r := e.newRun(started.Run.ID)
	var conversation []model.Message
	err := r.locked(func() (err error) {
		if c != nil {
			conversation = e.cleanMessages(c.Messages)
			if err := cmp.Or(r.equip(*c), e.beginWith(started, conversation)); err != nil {
				return err
			}
		}
		if r.lease, err = e.config.Store.Acquire(ctx, r.id); err != nil {
			return fmt.Errorf("run %s: %w", r.id, err)
		}
		if err := r.record(started); err != nil {
			return inputError{err}
		}
		if err := r.configure(); err != nil {
			return err
		}
		if err := r.noteSent(firstSending(conversation), model.Reply{}); err != nil {
			return err
		}
		if err := r.commit(ctx); !errors.Is(err, journal.ErrStale) {
			return err
		}
		return badInput("run %s %w", r.id, ErrExists)
	})
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (e *Engine) startEvent(t Task) (*event.Event, error) {
	id := cmp.Or(t.ID, strings.ToLower(rand.Text()[:16]))
	if !runID.MatchString(id) {
		return nil, badInput("the run id %q is not 1 to 64 letters, digits, hyphens and underscores", id)
	}
	run := &event.Run{Format: event.Format, ID: id, TraceID: event.TraceID(id), Agent: e.clean(e.config.Name), User: e.clean(t.User)}
	run.Client = t.Client != nil
	for name, value := range t.Labels {
		if name == "" || strings.Contains(name, "=") {
			return nil, badInput("the label name %q is empty or holds an equals sign", name)
		}
		if run.Labels == nil {
			run.Labels = map[string]string{}
		}
		run.Labels[e.clean(name)] = e.clean(value)
	}
	started := &event.Event{Envelope: event.Envelope{Type: event.Started, Run: run}}
	started.Text = e.clean(t.Goal)
	if len(t.Context) > 0 {
		var err error
		if started.Context, err = canonical(e.clean(string(t.Context))); err != nil {
			return nil, badInput("the context is not usable JSON: %w", err)
		}
	}
	return started, nil
}

// canonical returns JSON in the one form that storing it does not change.
func canonical(text string) (json.RawMessage, error) {
	v, err := jsonvalue.Parse(text, defaultJSONDepth)
	if err != nil {
		return nil, err
	}
	return jsonvalue.Marshal(v)
}

// Open reads a stored run, checking its chain. It writes nothing, and holds the
// run only once something is done with it. From then on the run is under this
// engine's policy, tools and limits, and the record shows the change.
func (e *Engine) Open(ctx context.Context, id string) (*Run, error) {
	r := e.newRun(id)
	if err := r.catchUp(ctx); err != nil {
		return nil, err
	}
	// Opened here, a child would get its parent's tools and a budget of its own.
	if parent := r.facts().State.Started.Run.Parent; parent != "" && e.depth == 0 {
		return nil, badInput("run %s is part of run %s; go on with that one", id, parent)
	}
	return r, nil
}

const shortestSecret = 8

func newMasker(secrets []string) *strings.Replacer {
	var pairs []string
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			pairs = append(pairs, secret, "[masked]")
		}
	}
	if pairs == nil {
		return nil
	}
	return strings.NewReplacer(pairs...)
}

// clean readies text from outside for the record. It must be valid UTF-8, or the
// stored event would differ from the one that was applied.
func (e *Engine) clean(text string) string {
	if e.masker != nil {
		text = e.masker.Replace(text)
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

func (e *Engine) cleanAll(texts []string) []string {
	var cleaned []string
	for _, text := range texts {
		cleaned = append(cleaned, e.clean(text))
	}
	return cleaned
}
