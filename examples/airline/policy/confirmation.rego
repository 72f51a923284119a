# METADATA
# description: A booking or a change follows the customer's word of agreement.
package reins.rules.confirmation

import data.reins.lib
import data.reins.lib.airline

before_tool contains {"decision": "refuse", "reason": "not_confirmed", "message": message} if {
	input.call.name in (airline.changes | {"book_reservation"})
	not regex.match(`(?i)\b(yes|go ahead|proceed|confirm(ed|ing)?|(looks|sounds) good)\b`, lib.last_user_text)
	message := "Tell the customer exactly what you are about to do, and wait for a yes."
}
