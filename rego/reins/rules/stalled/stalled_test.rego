package reins.rules.stalled_test

import data.reins.rules.stalled

_settings := {"limit": 6, "fruitless_calls": 0, "fruitless_percent": 50, "exempt": ["poll"]}

_input(tool, state) := {"batch": [{"name": tool}], "state": object.union(
	{
		"same_results": 1,
		"stale_batches": 0,
		"cycle": {"length": 0, "batches": 0, "tools": []},
		"tallies": {},
		"last_tool_results": [{"name": tool, "step": 9}],
		"budget": {"steps": {"used": 9}},
	},
	state,
)}

_at_step(tool, state) := {v.reason | some v in verdicts} if {
	verdicts := stalled.before_step with input as _input(tool, state)
		with data.settings.stalled as _settings
		with data.settings.repeated_calls.exempt as ["wait"]
}

_at_tool(tool, state, overrides) := {v.reason | some v in verdicts} if {
	verdicts := stalled.before_tool with input as _input(tool, state)
		with data.settings.stalled as object.union(_settings, overrides)
		with data.settings.repeated_calls.exempt as ["wait"]
}

_cycle(batches, tools) := {"cycle": {"length": 2, "batches": batches, "tools": tools}}

_same(times, stale) := {"same_results": times, "stale_batches": stale}

_tallies(tool, calls, failed, repeated) := {"tallies": {tool: {"calls": calls, "failed": failed, "repeated": repeated}}}

test_nudges_after_every_second_round_of_a_cycle if {
	nudged := [n | some n in numbers.range(4, 12); _at_step("read", _cycle(n, ["poll", "read"])) == {"going_in_circles"}]
	nudged == [4, 8, 12]
}

test_nudges_at_every_fourth_step_of_a_barren_stretch if {
	nudged := [n | some n in numbers.range(2, 10); _at_step("read", _same(4, n)) == {"same_results"}]
	nudged == [2, 6, 10]
}

test_nudges_once_for_a_repeat_amid_other_work if {
	nudged := [n | some n in numbers.range(2, 10); _at_step("read", _same(n, 1)) == {"same_results"}]
	nudged == [3]
}

test_gives_one_nudge_for_a_cycle_with_the_same_results if {
	_at_step("read", object.union(_cycle(8, ["read"]), _same(4, 6))) == {"going_in_circles"}
}

test_does_not_nudge_again_after_a_step_without_calls if {
	every state in [_cycle(4, ["read"]), _same(3, 2)] {
		_at_step("read", object.union(state, {"budget": {"steps": {"used": 10}}})) == set()
	}
}

test_blocks_after_the_sixth_run if {
	_at_tool("read", _same(5, 20), {}) == set()
	_at_tool("read", _same(6, 5), {}) == {"no_progress"}
	_at_tool("read", _same(6, 5), {"limit": 7}) == set()
}

test_blocks_calls_that_never_reach_before_tool if {
	_at_step("raed", _same(6, 11)) == set()
	_at_step("raed", _same(7, 12)) == {"no_progress"}
}

test_new_results_keep_a_run_alive if _at_tool("build", _same(30, 0), {}) == set()

test_fruitless_calls_need_both_the_count_and_the_share if {
	_at_tool("read", _tallies("read", 6, 2, 1), {"fruitless_calls": 3}) == {"mostly_fruitless"}
	_at_tool("read", _tallies("read", 7, 2, 1), {"fruitless_calls": 3}) == set()
	_at_tool("read", _tallies("read", 2, 2, 0), {"fruitless_calls": 3}) == set()
}

test_fruitless_calls_stop_nothing_by_default if _at_tool("read", _tallies("read", 9, 9, 0), {}) == set()

test_leaves_exempt_tools_alone if {
	every tool in ["poll", "wait"] {
		_at_step(tool, _cycle(4, ["poll", "wait"])) == set()
		_at_step(tool, _same(7, 6)) == set()
		_at_tool(tool, _same(7, 6), {}) == set()
		_at_tool("read", _tallies(tool, 9, 0, 8), {"fruitless_calls": 3}) == set()
		_at_tool(tool, _tallies("read", 9, 0, 8), {"fruitless_calls": 3}) == set()
	}
}
