# METADATA
# description: >-
#   Once tools labelled untrusted and private have both run, asks a person before each
#   call that could carry data out.
# custom:
#   mode: "off"
#   settings:
#     effects:
#       description: The effects that need approval then.
#       type: array
#       items: {enum: [read, write, execute, external]}
#       default: [external]
package reins.rules.untrusted_flow

before_tool contains {"decision": "ask_user", "reason": "untrusted_flow", "message": question} if {
	"untrusted" in input.state.labels
	"private" in input.state.labels
	input.call.effect in data.settings.untrusted_flow.effects
	question := sprintf("The agent has seen both untrusted and private data. Allow this call of %s?", [input.call.name])
}
