// Package openai calls any endpoint that speaks OpenAI's chat-completions
// protocol, hosted or local.
//
// Start from [New]. A [Model] makes one attempt per call and sets no timeout;
// both are left to the caller, as is finding the API key. Tags such as <think>
// stay in the text, and the ids and arguments of calls stay as they came.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/reins/reins/model"
)

// Config says which model to call, and how. Only Name is required.
type Config struct {
	// Name is the provider's name for the model.
	Name string
	// BaseURL is the endpoint's URL up to "/chat/completions". Empty means OpenAI.
	BaseURL string
	// APIKey, if set, is sent as a bearer token.
	APIKey string
	// Stream asks for the reply in parts. Either form of reply is accepted.
	Stream bool
	// Temperature is left to the provider if nil.
	Temperature *float64
	// MaxTokens is left to the provider if zero.
	MaxTokens int
	// HTTPClient defaults to a client with [http.DefaultTransport].
	HTTPClient *http.Client
}

// Model is a [model.Model] behind an HTTP endpoint. It is safe for concurrent use.
type Model struct {
	cfg      Config
	endpoint endpoint
	client   *http.Client
	secrets  secrets
}

var (
	_ model.Model     = (*Model)(nil)
	_ model.Describer = (*Model)(nil)
)

// New checks cfg and returns its Model. It does not contact the endpoint.
func New(cfg Config) (*Model, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	e, err := parseEndpoint(cfg.BaseURL)
	if err != nil {
		return nil, err
	}
	if cfg.Temperature != nil {
		cfg.Temperature = new(*cfg.Temperature)
	}
	return &Model{
		cfg:      cfg,
		endpoint: e,
		client:   guardRedirects(cfg.HTTPClient),
		secrets:  findSecrets(cfg.APIKey, e.url),
	}, nil
}

func (c Config) check() error {
	switch t := c.Temperature; {
	case strings.TrimSpace(c.Name) == "":
		return errors.New("model name is empty")
	case strings.ContainsAny(c.APIKey, "\r\n"):
		return errors.New("API key contains a newline; remove it")
	case c.APIKey != strings.TrimSpace(c.APIKey):
		return errors.New("API key starts or ends with white space; remove it")
	case strings.ContainsFunc(c.APIKey, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("API key contains a character that is not printable ASCII; copy it again")
	case t != nil && (*t < 0 || math.IsNaN(*t) || math.IsInf(*t, 0)):
		return fmt.Errorf("temperature is %v; want a finite number, 0 or more", *t)
	case c.MaxTokens < 0:
		return fmt.Errorf("max tokens is %d; want 0 or more", c.MaxTokens)
	}
	return nil
}

// Describe names the model. The provider is guessed from the host, and is
// "openai" for a host that is not known.
func (m *Model) Describe() model.Info {
	return model.Info{
		Provider: string(cmp.Or(m.endpoint.provider, providerOpenAI)),
		Name:     m.cfg.Name,
		Host:     m.endpoint.url.Hostname(),
		Port:     m.endpoint.port,
	}
}

// Generate implements [model.Model]. Every error is or wraps a [*model.Error].
// If ctx ended the attempt, the error wraps ctx.Err() too.
func (m *Model) Generate(ctx context.Context, req model.Request) (model.Reply, error) {
	body, err := m.encode(req)
	if err != nil {
		return model.Reply{}, m.report(failf(model.BadRequest, "cannot encode the request").quoting(err.Error()), nil)
	}
	x := &exchange{model: m, body: body, traceParent: req.TraceParent, limits: limitsOf(req)}
	a := &assembler{limits: x.limits, emit: req.Stream}
	err = m.complete(ctx, x, a)
	reply := a.reply(m.author())
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return reply, fmt.Errorf("%w: %w", m.report(failf(model.Network, "stopped waiting"), x.response), ctx.Err())
	}
	return reply, m.report(asFailure(err), x.response)
}

// complete runs x as a chat completion and feeds what comes back to a.
func (m *Model) complete(ctx context.Context, x *exchange, a *assembler) error {
	cfg := sdk.DefaultConfig(m.cfg.APIKey)
	cfg.BaseURL = m.endpoint.base()
	cfg.HTTPClient = x
	// The request is empty because x has the real one. That keeps it from
	// go-openai's validator, which judges by model name alone.
	stream, err := sdk.NewClientWithConfig(cfg).CreateChatCompletionStream(ctx, sdk.ChatCompletionRequest{})
	if err != nil {
		return err
	}
	defer stream.Close()

	for ctx.Err() == nil {
		data, err := recv(stream)
		switch {
		case errors.Is(err, io.EOF):
			return a.finish()
		case errors.Is(err, errCut) && a.ended && ctx.Err() == nil:
			return a.finish() // at worst the usage is lost
		case err != nil:
			return err
		}
		if err := a.add(data); err != nil {
			return err
		}
	}
	return ctx.Err()
}
