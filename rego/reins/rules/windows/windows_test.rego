package reins.rules.windows_test

import data.reins.rules.windows

_after(n) := {"state": {"budget": {"windows": {"used": n}, "steps": {"used": n * 10}}}}

test_continues_by_default if {
	verdicts := windows.window with input as _after(2) with data.settings.windows.ask_every as 0
	verdicts == {{"decision": "continue", "reason": "window_boundary"}}
}

test_asks_at_a_checkpoint if {
	verdicts := windows.window with input as _after(4) with data.settings.windows.ask_every as 2
	verdicts == {{
		"decision": "ask_user",
		"reason": "window_checkpoint",
		"message": "The agent has taken 40 steps. Let it go on?",
	}}
}

test_continues_between_checkpoints if {
	verdicts := windows.window with input as _after(3) with data.settings.windows.ask_every as 2
	verdicts == {{"decision": "continue", "reason": "window_boundary"}}
}
