# Train with Lightning, keeping the last checkpoint and the best:
#
#   snipe -f examples/lightning/job.yaml
name: lightning
type: [RTX 4090, RTX 3090]
max_price: 2.2
workdir: .
env:
  EPOCHS: 20
setup: pip install --quiet lightning
checkpoint: out
store: bucket # from `stores:` in the configuration
output: results
command: python train.py
