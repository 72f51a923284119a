package reins.rules.gate

before_tool contains {"decision": "ask_user", "reason": "payment", "message": "Pay?"} if {
	input.run.labels.gated == "yes"
	input.call.name == "pay"
	input.call.arguments.n == 5
}
