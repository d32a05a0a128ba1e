# A plain PyTorch loop that resumes exactly:
#
#   snipe -f examples/pytorch/job.yaml
name: pytorch
type: [RTX 4090, RTX 3090]
max_price: 2.2
workdir: .
env:
  EPOCHS: 20
checkpoint: out
store: bucket # from `stores:` in the configuration
restarts: 2 # after a crash, go on from the last whole checkpoint
output: results
command: python train.py
