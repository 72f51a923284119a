# The line in the ledger is the effect. A test keeps the call open with hold-TOOL.
read -r arguments
echo "$1 $REINS_RUN_ID $REINS_CALL_ID $REINS_IDEMPOTENCY_KEY $arguments" >>ledger
sleep 0.005
while [ -e "hold-$1" ]; do sleep 0.02; done
echo "done: $1 $arguments"
