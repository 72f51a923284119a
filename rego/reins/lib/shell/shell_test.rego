# The allow list is tried at length in policy/shell_test.go, with the real parser.
package reins.lib.shell_test

import data.reins.lib.shell

_parsed(line) := {
	"commands": [{
		"program": words[0],
		"arguments": array.slice(words, 1, count(words)),
		"assignments": [],
		"glob": contains(line, "*"),
	}],
	"programs": [words[0]],
	"redirections": [],
	"dynamic": false,
	"unparsed": false,
} if {
	words := split(line, " ")
}

_redirected(op, target) := object.union(_parsed("ls"), {"redirections": [{"op": op, "target": target}]})

test_readers if {
	every line in ["ls *.go", "sort -rn ./*.txt", "sed -n 1,20p f", "git log --oneline", "find . -name x", "env"] {
		shell.read_only(_parsed(line))
	}
}

test_others if {
	every line in ["rm f", "./ls", "sort *.txt", "sort -ro f", "sed wf", "git commit", "find . -delete", "env rm"] {
		not shell.read_only(_parsed(line))
	}
}

test_redirections if {
	shell.read_only(_redirected(">", "/dev/null"))
	shell.read_only(_redirected("<", "f"))
	not shell.read_only(_redirected(">", "f"))
	not shell.read_only(_redirected(">&", "f"))
}

test_doubt if {
	not shell.read_only(null)
	not shell.read_only({"text": "ls"})
	not shell.read_only(object.union(_parsed("ls"), {"dynamic": true}))
	not shell.read_only(object.union(_parsed("ls"), {"unparsed": true}))
}

test_further_programs if {
	shell.read_only_with(_parsed("go vet ./..."), ["go vet"])
	not shell.read_only_with(_parsed("go"), ["go vet"])
	not shell.read_only_with(_parsed("go generate"), ["go vet"])
	not shell.read_only_with(_redirected(">", "f"), ["ls"])
}
