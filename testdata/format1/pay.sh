cat >>ledger.txt
[ ! -e crash ] || { kill -KILL "$PPID"; sleep 60; }
echo paid
