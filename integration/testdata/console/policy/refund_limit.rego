# METADATA
# description: Refunds over the limit need a person.
# custom: {controls: [FIN-7]}
package reins.rules.refund_limit

before_tool contains {
	"decision": "ask_user",
	"reason": "large_refund",
	"message": sprintf("Refund %v to %v?", [refund.amount, refund.to]),
} if {
	input.call.name == "refund"
	refund := input.call.arguments
	refund.amount > 500
}
