//go:build unix

package workspace

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/tool"
)

func TestWrite(t *testing.T) {
	f := setUp(t, tree{"fifo": "|", "frozen": "old"})
	must(t, os.Chmod(f.host("frozen"), 0o444))
	got, err := f.run(t.Context(), writeInput{Path: "a/b/c", Content: "new"})
	must(t, err)
	if diff := cmp.Diff(tool.Result{Text: "Wrote 3 bytes to a/b/c.", Artifacts: []string{"a/b/c"}}, got); diff != "" {
		t.Errorf("result (-want +got):\n%s", diff)
	}
	f.holds("a/b/c", "new")
	f.fails(writeInput{Path: "a"}, "is a folder")
	f.fails(writeInput{Path: "."}, "is a folder")
	f.fails(writeInput{Path: "new/"}, "names a folder")
	f.fails(writeInput{Path: "fifo"}, "only regular files")
	f.fails(writeInput{Path: "frozen"}, "read-only")
	f.fails(writeInput{Path: "a/new/" + strings.Repeat("x", 300)}, "was not written")
	f.gives(listInput{Path: "a", Glob: "**"}, "a/b/\na/b/c\na/new/")
}

func TestWriteIsAtomicAndKeepsTheMode(t *testing.T) {
	f := setUp(t, tree{"script": "old"})
	must(t, os.Chmod(f.host("script"), 0o773))
	reader, err := os.Open(f.host("script"))
	must(t, err)
	defer reader.Close()

	f.text(writeInput{Path: "script", Content: "new"})
	f.holds("script", "new")
	if got, _ := io.ReadAll(reader); string(got) != "old" {
		t.Errorf("an earlier reader saw %q", got)
	}
	info, err := os.Stat(f.host("script"))
	must(t, err)
	if info.Mode() != 0o773 {
		t.Errorf("mode = %v", info.Mode())
	}
}

func TestEdit(t *testing.T) {
	tests := []struct {
		name, content, from, to string
		all                     bool
		want, wantErr           string
	}{
		{name: "one", content: "a b c", from: "b", to: "x", want: "a x c"},
		{name: "all", content: "a b a", from: "a", to: "aa", all: true, want: "aa b aa"},
		{name: "CRLF", content: "a\r\nb\r\n", from: "a\nb", to: "x\ny", want: "x\r\ny\r\n"},
		{name: "CRLF copied", content: "a\r\nb\r\n", from: "a\r\n", to: "x\r\ny\n", want: "x\r\ny\r\nb\r\n"},
		{name: "CRLF added", content: "a\r\n", from: "a", to: "a\nb", want: "a\r\nb\r\n"},
		{name: "mixed, LF part", content: "a\r\nb\nc", from: "b\nc", to: "x\ny", want: "a\r\nx\ny"},
		{name: "mixed, CRLF part", content: "a\r\nb\nc", from: "a\nb", to: "x\ny", want: "x\r\ny\nc"},
		{name: "BOM", content: bom + "a", from: "a", to: "b", want: bom + "b"},
		{name: "BOM copied", content: bom + "a", from: bom + "a", to: "b", want: bom + "b"},
		{name: "not UTF-8", content: "a\xe9", from: "a", to: "b", want: "b\xe9"},
		{name: "none", content: "a", from: "b", wantErr: "is not in"},
		{name: "several", content: "a a a", from: "a", wantErr: "3 places"},
		{name: "overlapping", content: "aaa", from: "aa", wantErr: "2 places"},
		{name: "empty", content: "a", to: "b", all: true, wantErr: "is empty"},
		{name: "same", content: "a", from: "a", to: "a", wantErr: "the same"},
		{name: "binary", content: "a\x00", from: "a", wantErr: "binary"},
		{name: "huge file", content: strings.Repeat("a", maxEditBytes+1), from: "a", all: true, wantErr: "too large"},
		{name: "huge result", content: strings.Repeat("a", 1e5), from: "a", to: strings.Repeat("b", 1e5), all: true, wantErr: "too large"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			f := setUp(t, tree{"file": tt.content})
			in := editInput{Path: "file", OldText: tt.from, NewText: tt.to, ReplaceAll: tt.all}
			if tt.wantErr != "" {
				f.fails(in, tt.wantErr)
				f.holds("file", tt.content)
				return
			}
			got, err := f.run(t.Context(), in)
			must(t, err)
			f.holds("file", tt.want)
			if diff := cmp.Diff([]string{"file"}, got.Artifacts); diff != "" {
				t.Errorf("artifacts (-want +got):\n%s", diff)
			}
		})
	}
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	f := setUp(t, tree{"file": "01234567"})
	var edits sync.WaitGroup
	for i := range 8 {
		edits.Go(func() {
			if _, err := f.run(t.Context(), editInput{Path: "file", OldText: fmt.Sprint(i), NewText: "x"}); err != nil {
				t.Error(err)
			}
		})
	}
	edits.Wait()
	f.holds("file", "xxxxxxxx")
}
