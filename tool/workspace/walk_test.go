//go:build unix

package workspace

import (
	"fmt"
	"strings"
	"testing"
)

var project = tree{
	".git/config":   "needle",
	"binary":        "needle\x00",
	"fifo":          "|",
	"loop":          "-> .",
	"main.go":       bom + "needle\r\n",
	"src/a.go":      "hay\nNeedle\nneedle",
	"src/deep/b.ts": "a needle\n",
	"two\nlines":    "",
}

func TestList(t *testing.T) {
	f := setUp(t, project)
	f.gives(listInput{}, ".git/\nbinary\nfifo (special file)\nloop (symbolic link)\nmain.go\nsrc/\n"+`"two\nlines"`)
	f.gives(listInput{Path: "src"}, "src/a.go\nsrc/deep/")
	f.gives(listInput{Path: "main.go"}, "main.go")
	f.gives(listInput{Glob: "*.go"}, "main.go\nsrc/a.go")
	f.gives(listInput{Glob: "src/**/*.{go,ts}"}, "src/a.go\nsrc/deep/b.ts")
	f.gives(listInput{Path: "src", Glob: "deep/*"}, "src/deep/b.ts")
	f.gives(listInput{Glob: "config"}, "[No files.]")
	f.gives(listInput{Path: "src", Offset: 5}, "[No files from offset 5; there are 2 in all.]")
	f.fails(listInput{Path: "gone"}, "does not exist")
	f.fails(listInput{Glob: "["}, "not a valid glob")
	f.fails(listInput{Glob: "../*"}, "not a valid glob")
	f.fails(listInput{Glob: strings.Repeat("{a,a}", 40)}, "too complex")
}

func TestSearch(t *testing.T) {
	f := setUp(t, project)
	f.gives(searchInput{Pattern: "needle"}, "main.go:1:needle\nsrc/a.go:3:needle\nsrc/deep/b.ts:1:a needle")
	f.gives(searchInput{Pattern: "(?i)^needle$", Glob: "*.go"}, "main.go:1:needle\nsrc/a.go:2:Needle\nsrc/a.go:3:needle")
	f.gives(searchInput{Pattern: "needle", Path: "src/a.go"}, "src/a.go:3:needle")
	f.gives(searchInput{Pattern: "needle", Path: ".git"}, ".git/config:1:needle")
	f.gives(searchInput{Pattern: "needle", Path: "fifo"}, "[No matches.]")
	f.fails(searchInput{Pattern: "("}, "RE2")
}

func TestSearchLongLines(t *testing.T) {
	f := setUp(t, tree{"a": strings.Repeat("x", 5000) + "needle" + strings.Repeat("y", 3<<20) + "\nneedle\n"})
	f.gives(searchInput{Pattern: "needle"}, "a:1:…"+strings.Repeat("x", 100)+"needle"+strings.Repeat("y", 294)+"…\n"+
		"a:2:needle\n[Lines searched only in their first MiB: 1.]")
}

func TestOffsetsLeadThroughAllMatches(t *testing.T) {
	const total = 2*maxMatches + 1
	f := setUp(t, tree{"a": strings.Repeat("x\n", total)})
	for _, f.limit = range []int{300, 1 << 20} {
		seen := 0
		for more := true; more; {
			more = false
			for line := range strings.SplitSeq(f.text(searchInput{Pattern: "x", Offset: seen}), "\n") {
				if more = strings.HasSuffix(line, fmt.Sprintf("offset %d.]", seen)); more {
					break
				}
				if seen++; line != fmt.Sprintf("a:%d:x", seen) {
					t.Fatalf("match %d = %q", seen, line)
				}
			}
		}
		if seen != total {
			t.Errorf("saw %d matches, want %d", seen, total)
		}
	}
}
