# Pretends to train for $1 epochs, saving after each. With a second argument it then fails.
echo "training on $NUM_GPUS card(s)"
epoch=0
while [ "$epoch" -lt "$1" ]; do
	sleep 1
	epoch=$((epoch + 1))
	echo "$epoch" >epoch.tmp
	mv epoch.tmp "$SNIPE_CHECKPOINT_DIR/epoch"
	learnt=$((epoch * ${SNIPE_PARAM_PACE:-1} + 7))
	printf 'epoch %d/%d  loss 0.%04d  accuracy %d%%\n' "$epoch" "$1" $((900 + 70000 / learnt)) $((97 - 500 / learnt))
done
if [ $# -gt 1 ]; then
	echo "torch.OutOfMemoryError: CUDA out of memory" >&2
	exit 1
fi
