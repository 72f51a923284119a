# METADATA
# description: Tells whether a parsed shell command is known only to read. In doubt it is not.
package reins.lib.shell

# METADATA
# description: Holds if all of input.call.shell is on the allow list.
read_only(shell) if read_only_with(shell, [])

# METADATA
# description: >-
#   The same with further programs, which may take any arguments. An entry can
#   name the first arguments too, as "go vet" does.
read_only_with(shell, programs) if {
	shell.unparsed == false
	shell.dynamic == false
	every redirection in shell.redirections {
		_harmless(redirection)
	}
	every command in shell.commands {
		command.assignments == []
		_allowed(command, programs)
	}
	not _git_elsewhere(shell)
}

# Even /dev/stdout is no safe target: after "1<f" it opens f for writing.
_harmless(redirection) if regex.match(
	`^((>|>>|>\|) /dev/null|>& [12])$`,
	concat(" ", [redirection.op, redirection.target]),
)

_harmless(redirection) if {
	redirection.op == "<"

	# For these, bash opens a connection.
	not regex.match(`^/dev/(tcp|udp)/`, redirection.target)
}

# Git runs programs that a repository's config names, and any folder of plain
# files can pose as a repository.
_git_elsewhere(shell) if {
	"cd" in shell.programs
	"git" in shell.programs
}

_allowed(command, programs) if {
	some program in programs
	words := split(program, " ")
	words == array.slice(array.concat([command.program], command.arguments), 0, count(words))
} else if {
	regex.match($`^({_any_arguments})$`, command.program)
} else if {
	line := concat("", [concat("", [" ", replace(argument, " ", "\t")]) | some argument in command.arguments])
	regex.match($`^({_grammar(command)})$`, line)
	not _unsafe_glob(command, line)
	not _unsafe_text(command, line)
}

# File names can pose as options, and one pattern can give many arguments.
_unsafe_glob(command, line) if {
	command.glob
	regex.match(` ([*?\[]|[^\w./ ][^ ]*[*?\[])`, line)
}

_unsafe_glob(command, _) if {
	command.glob
	not command.program in {"file", "find", "git", "rg", "sort", "tree"}
}

_unsafe_text(command, line) if regex.match(_forbidden[command.program], line)

_unsafe_text(command, _) if {
	command.program == "sed"
	first := array.slice([word | some word in command.arguments; not startswith(word, "-")], 0, 1)
	more := [command.arguments[i + 1] | some i, word in command.arguments; regex.match(`^-\w*e$`, word)]
	some script in array.concat(first, more)
	not regex.match(_sed_script, script)
}
