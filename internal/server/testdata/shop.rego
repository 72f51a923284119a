package reins.rules.shop

before_tool contains {"decision": "refuse", "reason": "too_much", "message": "Too much."} if {
	input.call.name == "pay"
	input.call.arguments.amount > 1000
}

before_tool contains {"decision": "ask_user", "reason": "large", "message": "Pay?", "approver_role": "finance"} if {
	input.call.name == "pay"
	input.call.arguments.amount > 100
}

before_tool contains {"decision": "blocked", "reason": "third_payment"} if {
	input.call.name == "pay"
	input.state.counts.pay >= 2
}

before_tool contains {"decision": "abort_for_safety", "reason": "negative", "message": "Stopped for safety."} if {
	input.call.name == "pay"
	input.call.arguments.amount < 0
}

after_tool contains {"decision": "refuse", "reason": "card", "message": "A card number was withheld."} if {
	contains(input.result, "CARD-")
}
