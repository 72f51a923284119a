package mcp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins/reins/tool/mcp"
)

func TestHeadersAndURL(t *testing.T) {
	h := handler(t, desk(t.TempDir()).server(nil), nil)
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer t" || r.RequestURI != "/hidden?key=hidden" {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		h.ServeHTTP(w, r)
	}))
	config := mcp.Config{URL: server.URL + "/hidden?key=hidden"}
	_, err := mcp.Connect(t.Context(), config)
	wantError(t, err, "status 401 Unauthorized; check the credentials")

	config.Headers = map[string]string{"authorization": "Bearer t"}
	c := connect(t, config)
	c.ok("echo")
	server.Close()
	_, err = c.run(t.Context(), "echo", "{}")
	wantError(t, err, "was not sent", "the request failed")
	if strings.Contains(err.Error(), "hidden") {
		t.Errorf("the URL is quoted: %v", err)
	}
}

func TestBadEndpoints(t *testing.T) {
	endless := func(status int, contentType string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(status)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("data: x", 1000))
			}
		}
	}
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	for want, h := range map[string]http.Handler{
		"redirect, which is not followed": http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect),
		"Not Found":                       http.NotFoundHandler(),
		"unsupported content type":        endless(http.StatusOK, "text/html"),
		"over the limit of 10000 bytes":   endless(http.StatusOK, "application/json"),
		"exceeded 10000 bytes":            endless(http.StatusOK, "text/event-stream"),
		"Bad Request":                     endless(http.StatusBadRequest, "text/event-stream"),
	} {
		_, err := mcp.Connect(t.Context(), mcp.Config{URL: listen(t, h).URL, MaxMessageBytes: 10_000})
		wantError(t, err, "it did not start", want)
	}

	silent := listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	_, err := mcp.Connect(t.Context(), mcp.Config{URL: silent.URL, StartTimeout: 50 * time.Millisecond})
	wantError(t, err, "there was no answer within 50ms")
}

func TestEndlessList(t *testing.T) {
	s, pages := desk(t.TempDir()).server(nil), 0
	intercept(s, "tools/list", func(context.Context, sdk.Request, sdk.MethodHandler) (sdk.Result, error) {
		pages++
		return &sdk.ListToolsResult{NextCursor: fmt.Sprint(pages)}, nil
	})
	config := serve(t, s)
	_, err := mcp.Connect(t.Context(), config)
	wantError(t, err, "more than 1000 pages")
	config.MaxMessageBytes = 1000
	_, err = mcp.Connect(t.Context(), config)
	wantError(t, err, "the list is over the limit of 1000 bytes")
}
