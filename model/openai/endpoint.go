package openai

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
)

const (
	defaultBaseURL = "https://api.openai.com/v1"
	chatPath       = "/chat/completions"
)

// provider is a gen_ai.provider.name value. It is empty for an unknown host.
type provider string

// The providers whose requests differ from the common form.
const (
	providerAzure    provider = "azure.ai.openai"
	providerDeepSeek provider = "deepseek"
	providerGemini   provider = "gcp.gemini"
	providerGroq     provider = "groq"
	providerMistral  provider = "mistral_ai"
	providerOpenAI   provider = "openai"
)

// providers maps a domain, with its subdomains, to its provider.
var providers = map[string]provider{
	"anthropic.com":                     "anthropic",
	"cerebras.ai":                       "cerebras",
	"cohere.ai":                         "cohere",
	"cohere.com":                        "cohere",
	"deepseek.com":                      providerDeepSeek,
	"generativelanguage.googleapis.com": providerGemini,
	"groq.com":                          providerGroq,
	"huggingface.co":                    "huggingface",
	"mistral.ai":                        providerMistral,
	"ollama.com":                        "ollama",
	"openai.azure.com":                  providerAzure,
	"openai.com":                        providerOpenAI,
	"openrouter.ai":                     "openrouter",
	"perplexity.ai":                     "perplexity",
	"services.ai.azure.com":             "azure.ai.inference",
	"together.ai":                       "together",
	"together.xyz":                      "together",
	"x.ai":                              "x_ai",
}

// endpoint is a checked base URL.
type endpoint struct {
	url      *url.URL
	port     int
	provider provider
}

// parseEndpoint never quotes raw in an error, as it may hold credentials.
func parseEndpoint(raw string) (endpoint, error) {
	u, err := url.Parse(cmp.Or(raw, defaultBaseURL))
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return endpoint{}, errors.New("base URL is not an http or https URL; want one like http://localhost:11434/v1")
	}
	e := endpoint{url: u, port: 443, provider: providerOf(u.Hostname())}
	if u.Port() != "" {
		e.port, err = strconv.Atoi(u.Port())
		if err != nil || e.port < 1 || e.port > 65535 {
			return endpoint{}, errors.New("base URL has a port outside 1 to 65535")
		}
	} else if u.Scheme == "http" {
		e.port = 80
	}
	return e, nil
}

func providerOf(host string) provider {
	for host = strings.ToLower(host); host != ""; _, host, _ = strings.Cut(host, ".") {
		if p, ok := providers[host]; ok {
			return p
		}
	}
	return ""
}

// base returns the URL that go-openai may append a path to: one without a
// query, and without that path if the user already wrote it.
func (e endpoint) base() string {
	u := *e.url
	u.RawQuery, u.ForceQuery, u.Fragment = "", false, ""
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), chatPath)
}
