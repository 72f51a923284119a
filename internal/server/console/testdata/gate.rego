# METADATA
# description: Large payments need <i>a person</i>.
# custom: {controls: [FIN-7]}
package reins.rules.gate

before_tool contains {"decision": "ask_user", "reason": "large", "message": message} if {
	input.call.arguments.amount > 500
	message := sprintf("Pay %v?", [input.call.arguments.to])
}

before_tool contains {"decision": "ask_user", "reason": "huge", "approver_role": "finance"} if {
	input.call.arguments.amount > 5000
}

after_tool contains {"decision": "refuse", "reason": "classified", "message": "Not for you."} if {
	input.call.arguments.to == "classified"
}
