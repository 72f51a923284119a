package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	opaversion "github.com/open-policy-agent/opa/v1/version"
	"github.com/spf13/cobra"

	"github.com/reins/reins/internal/event"
)

type versionInfo struct {
	Version      string `json:"version"`
	Go           string `json:"go"`
	OPA          string `json:"opa"`
	RecordFormat int    `json:"record_format"`
}

func buildInfo() versionInfo {
	v := versionInfo{Version: "(devel)", Go: runtime.Version(), OPA: opaversion.Version, RecordFormat: event.Format}
	if info, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(info.Main.Version, v.Version)
	}
	return v
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of Reins, Go, OPA and the record format",
		Example: "  reins version --json",
		Args:    cobra.NoArgs,
		RunE: action(func(*cobra.Command, []string) error {
			v := buildInfo()
			if a.json {
				return a.printJSON(v)
			}
			return a.print(fmt.Sprintf("reins %s (%s, OPA %s, record format %d)\n", v.Version, v.Go, v.OPA, v.RecordFormat))
		}),
	}
}
