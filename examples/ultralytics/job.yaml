# Train a YOLO detector with Ultralytics:
#
#   snipe -f examples/ultralytics/job.yaml
name: ultralytics
type: [RTX 4090, RTX 3090]
max_price: 2.2
workdir: .
env:
  MODEL: yolo11n.pt
  DATA: coco8.yaml # for your own, send its folder with `data:` and name its YAML file here
  EPOCHS: 50
  IMGSZ: 640
# The weights and the sample data come from GitHub, which AutoDL's accelerator serves.
setup: |
  pip install --quiet ultralytics
  if [ -f /etc/network_turbo ]; then . /etc/network_turbo; fi
checkpoint: out
store: bucket # from `stores:` in the configuration
output: results
command: python train.py
# Runs in place of the command once there is a checkpoint, which is out/train/weights/last.pt.
resume_command: python train.py --resume "$SNIPE_RESUME_FROM"
