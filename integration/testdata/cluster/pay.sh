# The effect comes first, and the result only after a while in which a node can die.
echo "$NODE $REINS_RUN_ID $(cat)" >>ledger.txt
while [ -e "hold-$NODE" ]; do sleep 0.05; done
echo paid
