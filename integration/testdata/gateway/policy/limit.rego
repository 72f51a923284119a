package reins.rules.limit

before_tool contains {"decision": "refuse", "reason": "too_much", "message": "Too much."} if {
	input.call.name == "pay"
	input.call.arguments.amount > 1000
}

before_tool contains {"decision": "ask_user", "reason": "large", "message": "Pay?"} if {
	input.call.name == "pay"
	input.call.arguments.amount > 100
}
