#!/bin/sh
# A stand-in for a training script: it needs no GPU, saves after each epoch, and resumes.
set -eu
epochs=${EPOCHS:-6}
epoch=0
if [ -n "${SNIPE_RESUME_FROM:-}" ]; then
	epoch=$(cat "$SNIPE_RESUME_FROM/epoch")
	echo "resuming after epoch $epoch"
fi

echo "training on $NUM_GPUS card(s): CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES"
while [ "$epoch" -lt "$epochs" ]; do
	sleep "${PAUSE:-0.7}"
	epoch=$((epoch + 1))
	# Write, then rename: a checkpoint is never seen half written.
	echo "$epoch" >epoch.tmp
	mv epoch.tmp "$SNIPE_CHECKPOINT_DIR/epoch"
	echo "epoch $epoch/$epochs  loss 0.$((900 / epoch))"
done

mkdir -p results
echo "trained for $epoch epochs" >results/summary.txt
