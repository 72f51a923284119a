package openai

import (
	"cmp"
	"net/url"
	"strings"
)

// defaultAzureVersion is the api-version of Azure's dated URLs. It is a preview
// because the stable versions lack the Responses API.
const defaultAzureVersion = "2025-04-01-preview"

const versionParam = "api-version"

// routeAzure turns the escaped path of the base URL into the one that the
// API's own path follows, and returns the api-version to send, if any.
// go-openai's routing knows no /openai/v1, and strips dots and colons from names.
func (e *endpoint) routeAzure(path, version string) (_, _ string) {
	version = cmp.Or(version, e.base.Query().Get(versionParam))
	root, deployment, _ := strings.Cut(path, "/deployments/")
	if deployment != "" {
		e.model, _ = url.PathUnescape(deployment) // from an escaped path
	} else if !strings.HasSuffix(root, "/v1") {
		root = strings.TrimSuffix(root, "/openai") + "/openai"
	}

	switch v1 := strings.HasSuffix(root, "/v1") && deployment == ""; {
	case version == "v1":
		return strings.TrimSuffix(root, "/v1") + "/v1", ""
	case v1, version == "preview":
		return strings.TrimSuffix(root, "/v1") + "/v1", version
	case !e.responses: // which takes the deployment from the body
		root += "/deployments/" + url.PathEscape(e.model)
	}
	return root, cmp.Or(version, defaultAzureVersion)
}
