//go:build unix

package workspace

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/reins/reins/model"
)

func TestRead(t *testing.T) {
	f := setUp(t, tree{"a": "1\r\n2\n3", "ended": "1\n", "empty": "", "latin": "caf\xe9", "dir/fifo": "|", "sparse": ""})
	must(t, os.Truncate(f.host("sparse"), 1<<32))

	f.gives(readInput{Path: "a"}, "1\r\n2\n3")
	f.gives(readInput{Path: "a", StartLine: 2}, "2\n3")
	f.gives(readInput{Path: "a", StartLine: 2, EndLine: 2}, "2\n")
	f.gives(readInput{Path: "a", StartLine: 3, EndLine: 99}, "3")
	f.gives(readInput{Path: "empty"}, "")
	f.gives(readInput{Path: "latin"}, "caf\uFFFD")
	f.fails(readInput{Path: "a", StartLine: 4}, "ends at line 3")
	f.fails(readInput{Path: "ended", StartLine: 2}, "ends at line 1")
	f.fails(readInput{Path: "a", StartLine: 3, EndLine: 2}, "before start_line")
	f.fails(readInput{Path: "a", StartLine: -1}, "negative")
	f.fails(readInput{Path: "a", SkipBytes: 9}, "past the end of line 1")
	f.fails(readInput{Path: "gone/a"}, "does not exist")
	f.fails(readInput{Path: "dir"}, "is a folder")
	f.fails(readInput{Path: "dir/fifo"}, "only regular files")
	f.fails(readInput{Path: "dir/fifo/x"}, "not a folder")
	f.fails(readInput{Path: "sparse"}, "binary")
}

func TestReadNotesLeadThroughTheWholeFile(t *testing.T) {
	content := strings.Repeat("short line\n", 300) + strings.Repeat("é€😀", 3000) + "\n" + strings.Repeat("a\xff", 450) + "\nend"
	f := setUp(t, tree{"a": content, "fits": strings.Repeat("x", 1000)})
	f.limit = 1000
	f.gives(readInput{Path: "fits"}, strings.Repeat("x", 1000))

	note := regexp.MustCompile(`(?:\[Cut after|\n\[Cut within) line \d+\. To go on, use start_line (\d+)(?: and skip_bytes (\d+))?\.\]$`)
	var got strings.Builder
	for in := (readInput{Path: "a"}); ; {
		text := f.text(in)
		got.WriteString(note.ReplaceAllString(text, ""))
		next := note.FindStringSubmatch(text)
		if next == nil {
			break
		}
		in.StartLine, _ = strconv.Atoi(next[1])
		in.SkipBytes, _ = strconv.Atoi(next[2])
	}
	if diff := cmp.Diff(strings.ToValidUTF8(content, "\uFFFD"), got.String()); diff != "" {
		t.Errorf("joined parts (-want +got):\n%s", diff)
	}
}

func TestReadImage(t *testing.T) {
	for mediaType, data := range map[string]string{
		"image/png":  "\x89PNG\r\n\x1a\n\x00",
		"image/jpeg": "\xff\xd8\xff\xe0\x00",
		"image/gif":  "GIF89a\x00",
		"image/webp": "RIFF\x00\x00\x00\x00WEBPVP8 ",
	} {
		f := setUp(t, tree{"small": data, "large": data + strings.Repeat("x", 1000)})
		f.limit = 1000
		got, err := f.run(t.Context(), readInput{Path: "small"})
		must(t, err)
		if diff := cmp.Diff([]model.Image{{MediaType: mediaType, Data: []byte(data)}}, got.Images); diff != "" {
			t.Errorf("images (-want +got):\n%s", diff)
		}
		f.fails(readInput{Path: "large"}, "does not fit")
	}
}
