# METADATA
# description: A booking or a change follows the customer's word of agreement.
package reins.rules.confirmation

import data.reins.lib
import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "not_confirmed", "message": message} if {
	input.call.name in (airline.changes | {"book_reservation"})
	not _agreed(lib.last_user_text)
	message := "Tell the customer exactly what you are about to do, and wait for a yes."
}

_agreed(words) if {
	regex.match(`(?i)\b(yes|go ahead|proceed|confirm(ed|ing)?|(looks|sounds) good)\b`, words)
	not _declined(words)
}

# Customers often agree by picking one of the options, or a way to pay.
_agreed(words) if {
	regex.match(`(?i)\b(use|go with)\b`, words)
	not contains(words, "?")
	not _declined(words)
}

_declined(words) if regex.match(`(?i)\b(don['’]t|do not) (go|proceed|use|confirm)\b`, words)
