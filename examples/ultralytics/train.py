"""Train a YOLO detector, or with --resume go on from its last.pt."""

import argparse
import os
import shutil
from pathlib import Path

import torch
from ultralytics import YOLO

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--resume", metavar="LAST_PT")
resume_from = parser.parse_args().resume

# Ultralytics would put a relative folder under runs/detect.
run = Path(os.environ.get("SNIPE_CHECKPOINT_DIR", "out")).resolve() / "train"
data = os.environ.get("DATA", "coco8.yaml")

state = torch.load(resume_from, map_location="cpu", weights_only=False) if resume_from else None

if state is None:
    YOLO(os.environ.get("MODEL", "yolo11n.pt")).train(
        data=data,
        epochs=int(os.environ.get("EPOCHS", 50)),
        imgsz=int(os.environ.get("IMGSZ", 640)),
        project=run.parent,
        name=run.name,
        exist_ok=True,  # or a second start would go to train2
    )
elif state["epoch"] < 0:
    # The machine was lost after the last epoch. Resuming would fail with "nothing to resume".
    print("training had already finished")
else:
    # A resumed run takes its arguments from the checkpoint, and this machine's folders may not be the last one's.
    state["train_args"].update(data=data, project=str(run.parent), save_dir=str(run))
    torch.save(state, "resume.pt")
    YOLO("resume.pt").train(resume=True)

shutil.copytree(run / "weights", "results", dirs_exist_ok=True)
shutil.copy(run / "results.csv", "results")
