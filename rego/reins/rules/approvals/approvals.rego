# METADATA
# description: >-
#   Asks a person before shell commands that are not [known to be read-only](shell.md),
#   and before the tools and effects that you list.
# custom:
#   settings:
#     shell:
#       description: When to ask before a shell command.
#       enum: [unless_read_only, always, never]
#       default: unless_read_only
#     programs:
#       description: Further programs that count as read-only with any arguments, such as `tokei` or `go vet`.
#       type: array
#       items: {type: string, minLength: 1}
#       default: []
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

import data.reins.lib.shell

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
	not input.call.name in data.settings.approvals.exempt
	not _command_passes
}

_command_passes if data.settings.approvals.shell == "never"

_command_passes if {
	data.settings.approvals.shell == "unless_read_only"
	shell.read_only_with(input.call.shell, data.settings.approvals.programs)
}
