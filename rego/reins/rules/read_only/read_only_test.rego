package reins.rules.read_only_test

import data.reins.rules.read_only

_running(program) := {"name": "shell", "effect": "execute", "shell": {
	"commands": [{"program": program, "arguments": [], "assignments": [], "glob": false}],
	"programs": [program],
	"redirections": [],
	"dynamic": false,
	"unparsed": false,
}}

_reasons(call, programs) := {verdict.reason | some verdict in verdicts} if {
	verdicts := read_only.before_tool with input.call as call with data.settings.read_only.programs as programs
}

test_refuses_tools_that_do_more_than_read if {
	every effect in ["write", "execute", "external"] {
		_reasons({"name": "save", "effect": effect, "shell": null}, []) == {"tool_not_read_only"}
	}
}

test_lets_reading_tools_through if _reasons({"name": "look", "effect": "read", "shell": null}, []) == set()

test_judges_a_shell_by_its_command if {
	_reasons(_running("ls"), []) == set()
	_reasons(_running("make"), []) == {"command_not_read_only"}
	_reasons(object.union(_running("make"), {"effect": "read"}), []) == {"command_not_read_only"}
}

test_allows_further_programs if _reasons(_running("make"), ["make"]) == set()
