# Fine-tune a language model from the Hugging Face Hub with Trainer:
#
#   snipe -f examples/trainer/job.yaml
name: trainer
type: [RTX 4090, RTX 3090]
max_price: 2.2
workdir: .
env:
  MODEL: distilbert/distilgpt2
  STEPS: 1000
  SAVE_STEPS: 250
# AutoDL's network accelerator is a proxy for GitHub and Hugging Face only, so pip goes first.
# Other machines have no such file. The proxy is the job's alone: snipe's uploads do not use it.
setup: |
  pip install --quiet transformers accelerate
  if [ -f /etc/network_turbo ]; then . /etc/network_turbo; fi
checkpoint: out
store: bucket # from `stores:` in the configuration
output: results
command: python train.py
