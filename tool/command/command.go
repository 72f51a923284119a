// Package command makes a tool from a program, written in any language.
//
// The program is started for each call, without a shell. It reads the arguments
// from standard input, as one line of JSON, and writes the result to standard
// output. Any exit status but 0 is a failure, which the model reads along with
// both streams. The program and what it spawned end with the call.
//
// The environment is this program's, without model API keys and the credentials
// of Reins, and with REINS_RUN_ID, REINS_CALL_ID, REINS_IDEMPOTENCY_KEY and
// TRACEPARENT from the [tool.Call].
package command

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins/reins/internal/proc"
	"github.com/reins/reins/tool"
)

// Config describes a command tool.
type Config struct {
	Spec tool.Spec
	// Run is the program and its fixed arguments. A bare name is looked up in
	// our PATH; a relative path, such as ./refund, starts at Dir.
	Run []string
	// Dir is the program's working folder. Empty means the current one.
	Dir string
	// Env sets variables, even hidden ones.
	Env map[string]string
	// HideEnv names more variables that the program must not inherit.
	HideEnv []string
}

// New returns the tool that c describes. It fails if the program is missing or
// not executable.
func New(c Config) (tool.Tool, error) {
	command, err := c.resolve()
	if err != nil {
		return nil, fmt.Errorf("command tool %q: %w", c.Spec.Name, err)
	}
	return &commandTool{spec: c.Spec, command: command}, nil
}

func (c Config) resolve() (proc.Command, error) {
	if len(c.Run) == 0 || c.Run[0] == "" {
		return proc.Command{}, errors.New("there is no program to run; name one, as in run: [./refund]")
	}
	for name, value := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return proc.Command{}, fmt.Errorf(`the variable %q cannot be set; use a name without "=", and no NUL bytes`, name)
		}
	}
	dir, err := filepath.Abs(c.Dir)
	if err != nil {
		return proc.Command{}, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return proc.Command{}, fmt.Errorf("%s is not a folder; create it, or choose another to run in", dir)
	}
	program, err := findProgram(c.Run[0], dir)
	if err != nil {
		return proc.Command{}, err
	}
	return proc.Command{
		Args:    append([]string{program}, c.Run[1:]...),
		Dir:     dir,
		Env:     maps.Clone(c.Env),
		HideEnv: slices.Clone(c.HideEnv),
	}, nil
}

func findProgram(name, dir string) (string, error) {
	if filepath.Base(name) == name {
		program, err := exec.LookPath(name)
		if err == nil {
			return program, nil
		}
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return "", fmt.Errorf("%s is not in PATH; for the file in %s, write ./%[1]s", name, dir)
		}
		return "", fmt.Errorf("%s is not in PATH; %s", name, missingHint(name, "install it, or give its path"))
	}

	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	program, err := exec.LookPath(path)
	if err == nil {
		return program, nil
	}
	switch info, statErr := os.Stat(path); {
	case errors.Is(statErr, fs.ErrNotExist):
		return "", fmt.Errorf("%s does not exist; %s", path, missingHint(name, "create it, or correct the path"))
	case statErr != nil:
		return "", statErr
	case info.IsDir():
		return "", fmt.Errorf("%s is a folder; name the program in it", path)
	default:
		return "", fmt.Errorf("%s is not executable; run chmod +x on it, or put its interpreter first", path)
	}
}

func missingHint(name, otherwise string) string {
	if strings.Contains(name, " ") {
		return "no shell splits the command, so list the program and each argument separately"
	}
	return otherwise
}

type commandTool struct {
	spec    tool.Spec
	command proc.Command
}

func (t *commandTool) Spec() tool.Spec { return t.spec }

func (t *commandTool) Run(ctx context.Context, arguments json.RawMessage) (tool.Result, error) {
	var line bytes.Buffer
	if err := json.Compact(&line, arguments); err != nil {
		return tool.Result{}, fmt.Errorf("the arguments are not JSON: %w", err)
	}
	command := t.command
	command.Stdin = append(line.Bytes(), '\n')
	text, err := proc.Run(ctx, command)
	return tool.Result{Text: text}, err
}
