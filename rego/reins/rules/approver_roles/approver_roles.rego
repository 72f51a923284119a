# METADATA
# description: >-
#   Where a verdict names an approver_role, refuses a reply that would let the run
#   go ahead unless it comes from someone with that role. Anyone may deny.
package reins.rules.approver_roles

user_reply contains {"decision": "refuse", "reason": "role_required", "message": message} if {
	input.reply.lets_through
	some ask in input.question.asks
	ask.approver_role != ""
	not ask.approver_role in input.reply.roles
	message := sprintf("Rule %s needs a reply from someone with the role %s.", [ask.rule, ask.approver_role])
}
