# The sample job of `snipe sweep --demo`.
name: demo
workdir: .
output: results
machines: 3
budget: 5
param:
  lr: [0.003, 0.03, 0.3, 3]
  seed: [0, 1]
metric: val_acc
command: sh train.sh {lr} {seed}
