# The sample job of `snipe --demo`.
name: demo
workdir: .
checkpoint: out
store: cloud
every: 1500ms
command: sh train.sh
