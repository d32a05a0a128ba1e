# Rent a card, send this folder, run a script that resumes, and bring its results home:
#
#   snipe -f examples/count/job.yaml
#
# Keys are the flags' names. Paths on this computer are relative to this file.
name: count # run it again after an interruption, and it carries on
type: [RTX 4090, RTX 3090]
max_price: 2.2
workdir: .
env:
  EPOCHS: 6
checkpoint: out
store: bucket # from `stores:` in the configuration
every: 5m
output: results
command: sh train.sh
