package reins.rules.approvals_test

import data.reins.rules.approvals

_defaults := {
	"shell": "unless_read_only", "programs": [],
	"tools": [], "effects": [], "exempt": [], "on_deny": "continue",
}

_running(program) := {"name": "shell", "effect": "execute", "shell": {
	"commands": [{"program": program, "arguments": [], "assignments": [], "glob": false}],
	"programs": [program],
	"redirections": [],
	"dynamic": false,
	"unparsed": false,
}}

_shell := _running("make")

_refund := {"name": "refund", "effect": "external", "shell": null}

_on_call(call, settings) := verdicts if {
	merged := object.union(_defaults, settings)
	verdicts := approvals.before_tool with input.call as call with data.settings.approvals as merged
}

_on_reply(kind, rule, on_deny) := verdicts if {
	given := {"reply": {"kind": kind}, "question": {"asks": [{"rule": rule}]}}
	verdicts := approvals.user_reply with input as given with data.settings.approvals.on_deny as on_deny
}

_asks(question) := {{"decision": "ask_user", "reason": "approval_required", "message": question}}

test_asks_before_a_shell_command if _on_call(_shell, {}) == _asks("Allow this call of shell?")

test_does_not_ask_before_a_reader if {
	_on_call(_running("ls"), {}) == set()
	_on_call(_shell, {"programs": ["make"]}) == set()
}

test_can_ask_before_a_reader if {
	every settings in [{"shell": "always"}, {"tools": ["shell"]}, {"effects": ["execute"]}] {
		_on_call(_running("ls"), settings) == _asks("Allow this call of shell?")
	}
}

test_asks_by_tool if _on_call(_refund, {"tools": ["refund"]}) == _asks("Allow this call of refund?")

test_asks_by_effect if _on_call(_refund, {"effects": ["external"]}) == _asks("Allow this call of refund?")

test_lets_the_rest_through if {
	_on_call(_refund, {}) == set()
	_on_call(_refund, {"effects": ["external"], "exempt": ["refund"]}) == set()
	_on_call(_shell, {"shell": "never"}) == set()
	_on_call(_shell, {"exempt": ["shell"]}) == set()
}

test_a_denial_can_end_the_turn if {
	_on_reply("deny", "approvals", "finalize") == {{
		"decision": "finalize",
		"reason": "approval_denied",
		"message": "The user denied a call.",
	}}
}

test_other_replies_do_not if {
	_on_reply("deny", "approvals", "continue") == set()
	_on_reply("deny", "other", "finalize") == set()
	_on_reply("approve", "approvals", "finalize") == set()
}
