# METADATA
# description: Asks a person before shell commands, and before the tools and effects that you list.
# custom:
#   settings:
#     shell:
#       description: Ask before shell commands.
#       type: boolean
#       default: true
#     tools:
#       description: Tools to ask about.
#       type: array
#       items: {type: string, format: tool}
#       default: []
#     effects:
#       description: Effects to ask about.
#       type: array
#       items: {enum: [read, write, execute, external]}
#       default: []
#     exempt:
#       description: Tools that shell and effects do not cover.
#       type: array
#       items: {type: string, format: tool}
#       default: []
#     on_deny:
#       description: After a denial, tell the model and go on, or end the turn.
#       enum: [continue, finalize]
#       default: continue
package reins.rules.approvals

before_tool contains {"decision": "ask_user", "reason": "approval_required", "message": question} if {
	_needs_approval
	question := sprintf("Allow this call of %s?", [input.call.name])
}

user_reply contains {"decision": "finalize", "reason": "approval_denied", "message": "The user denied a call."} if {
	data.settings.approvals.on_deny == "finalize"
	input.reply.kind == "deny"
	some ask in input.question.asks
	ask.rule == "approvals"
}

_needs_approval if input.call.name in data.settings.approvals.tools

_needs_approval if {
	input.call.effect in data.settings.approvals.effects
	not input.call.name in data.settings.approvals.exempt
}

_needs_approval if {
	input.call.shell != null
	data.settings.approvals.shell
	not input.call.name in data.settings.approvals.exempt
}
