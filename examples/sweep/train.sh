# Pretends to train with the learning rate $1 and the seed $2. A rate above 1 diverges.
mkdir -p results
for epoch in 1 2 3 4 5 6 7 8; do
	sleep 0.4
	awk -v lr="$1" -v seed="$2" -v epoch="$epoch" 'BEGIN {
		loss = 0.1 + lr / 2 + 2 * exp(-12 * lr * epoch) + seed / 50
		if (lr > 1 && epoch > 2) printf "epoch %d/8 loss: nan val_acc: 0.100\n", epoch
		else printf "epoch %d/8 loss: %.4f val_acc: %.3f\n", epoch, loss, exp(-loss / 2)
	}' | tee results/last.txt
done
