package openai

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"

	sdk "github.com/sashabaranov/go-openai"
)

// exchange is go-openai's HTTP client for one attempt. On the way out it puts
// in a URL and a body that go-openai cannot express. On the way in it turns
// failures into errors while their headers are still at hand, and presents any
// other response, streamed or not, as a tidy stream.
type exchange struct {
	model       *Model
	body        []byte
	traceParent string
	limits      limits

	response *http.Response // nil until one arrives
	rawBody  io.Reader      // its body as it came
}

// rawStream is what go-openai's two kinds of stream have in common.
type rawStream interface {
	io.Closer
	RecvRaw() ([]byte, error)
}

// open sends the request. The one given to go-openai is empty because x has the
// real one. That keeps it from a validator that judges by model name alone.
func (x *exchange) open(ctx context.Context) (rawStream, error) {
	m := x.model
	cfg := sdk.DefaultConfig(m.cfg.APIKey)
	cfg.HTTPClient = x
	if m.endpoint.provider == providerAzure && m.cfg.APIKey != "" {
		cfg.APIType = sdk.APITypeAzure
	}
	client := sdk.NewClientWithConfig(cfg)
	if m.endpoint.responses {
		return client.CreateResponseStream(ctx, sdk.CreateResponseRequest{})
	}
	return client.CreateChatCompletionStream(ctx, sdk.ChatCompletionRequest{})
}

func (x *exchange) Do(draft *http.Request) (*http.Response, error) {
	u := x.model.endpoint.url
	req, err := http.NewRequestWithContext(draft.Context(), draft.Method, u.String(), bytes.NewReader(x.body))
	if err != nil {
		return nil, err
	}
	req.Header = draft.Header
	if !x.model.cfg.Stream {
		req.Header.Set("Accept", "application/json")
	}
	if x.traceParent != "" {
		req.Header.Set("Traceparent", x.traceParent)
	}
	maps.Copy(req.Header, x.model.header.Clone())

	resp, err := x.model.client.Do(req)
	if err != nil {
		return nil, err
	}
	x.response, x.rawBody = resp, resp.Body
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, rejection(resp, u.Path)
	}
	resp.Body = &tidyStream{Closer: resp.Body, chunks: newBodyReader(resp, x.limits)}
	return resp, nil
}

// tidyStream writes chunks in the one form that go-openai reads without loss:
// a data line each, and nothing between them. It ends with io.EOF only if the
// response was whole.
type tidyStream struct {
	io.Closer
	chunks *bodyReader
	line   bytes.Buffer
}

func (s *tidyStream) Read(p []byte) (int, error) {
	if s.line.Len() == 0 {
		data, err := s.chunks.next()
		if err != nil {
			return 0, err
		}
		// go-openai would keep a line that starts with {"error": to itself and
		// drop most of it. Inside brackets it passes; see recv.
		s.line.WriteString("data: [")
		if json.Compact(&s.line, data) != nil {
			s.line.Reset()
			return 0, malformed(data)
		}
		s.line.WriteString("]\n")
	}
	return s.line.Read(p)
}

// recv returns the next chunk of a tidyStream, out of its brackets.
func recv(stream rawStream) ([]byte, error) {
	line, err := stream.RecvRaw()
	if err != nil {
		return nil, err
	}
	return line[1 : len(line)-1], nil
}

// guardRedirects returns a copy of c that follows a redirect only if the body
// goes along and the key stays with the same origin.
func guardRedirects(c *http.Client) *http.Client {
	const maxRedirects = 5
	if c == nil {
		c = &http.Client{Transport: defaultTransport()}
	}
	guarded := *c
	check := guarded.CheckRedirect
	guarded.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		first := via[0]
		if len(via) > maxRedirects || req.Method != first.Method ||
			req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host {
			return http.ErrUseLastResponse
		}
		if check != nil {
			return check(req, via)
		}
		return nil
	}
	return &guarded
}
