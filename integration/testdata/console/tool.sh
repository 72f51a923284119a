case $1 in
lookup) echo '{"item": "Oak desk", "paid": 640, "status": "returned"}' ;;
refund)
	# The test says when the bank answers.
	until [ -e bank-answers ]; do sleep 0.05; done
	cat >>refunds
	echo "refund booked"
	;;
esac
