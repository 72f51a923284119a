# METADATA
# description: >-
#   When a call was started and its result is lost, runs it again if the tool only reads
#   or is idempotent, and else asks a person.
# custom:
#   settings:
#     retries:
#       description: How often such a call is run again without asking.
#       type: integer
#       minimum: 0
#       default: 1
package reins.rules.unknown_outcomes

recovery contains {"decision": "continue", "reason": "safe_to_repeat"} if _may_repeat

recovery contains {"decision": "ask_user", "reason": "unknown_outcome", "message": question} if {
	not _may_repeat
	question := sprintf("This call of %s was cut off, and may have taken effect. Run it again?", [input.call.name])
}

_may_repeat if {
	true in {input.call.effect == "read", input.call.idempotent}
	input.call.attempts <= data.settings.unknown_outcomes.retries
}
