"""Writes the folders beside this file with the real libraries: python write.py NAME >NAME/job.log 2>&1

Each trains a tiny model on made-up data, on the CPU. Only the files that hold metrics are kept.
From the log of Ultralytics, the temporary folder and the lines with links were then taken out.
"""

import os
import shutil
import sys
import tempfile

os.environ.update(YOLO_OFFLINE="1", HF_HUB_OFFLINE="1", YOLO_CONFIG_DIR=tempfile.mkdtemp())
import torch

torch.manual_seed(0)
X = torch.randn(32, 4)
Y = X.sum(1, keepdim=True)


def tensorboard():
    from tensorboardX import SummaryWriter as OtherWriter
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("runs") as writer, OtherWriter("other") as other:
        writer.add_text("note", "loss: 9")
        writer.add_histogram("weights", X)
        for step in range(3):
            writer.add_scalar("train/loss", 0.3 / (step + 1), step)
            writer.add_scalar("as_tensor", 1e-4 * step, step, new_style=True, double_precision=True)
            writer.add_scalars("acc", {"a": 0.5, "b": 0.25}, step)
            other.add_scalar("psnr", 30 + step, 10 * step)


def lightning():
    import lightning as L
    from lightning.pytorch.loggers import CSVLogger

    class Model(L.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def loss(self, name, batch):
            loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
            self.log(name, loss, prog_bar=True)
            return loss

        def training_step(self, batch):
            return self.loss("train_loss", batch)

        def validation_step(self, batch):
            self.loss("val_loss", batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    data = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(X, Y), 16)
    bar = L.pytorch.callbacks.TQDMProgressBar()
    L.Trainer(max_epochs=3, logger=CSVLogger("."), log_every_n_steps=1, callbacks=[bar]).fit(Model(), data, data)


def trainer(rate=0.05):
    from transformers import Trainer, TrainingArguments

    class Model(torch.nn.Linear):
        def forward(self, x, labels):
            return {"loss": torch.nn.functional.mse_loss(super().forward(x), labels)}

    data = [{"x": x, "labels": y} for x, y in zip(X, Y)]
    args = TrainingArguments(
        "out", max_steps=8, learning_rate=rate, logging_steps=2, eval_strategy="steps", eval_steps=4, save_steps=8, use_cpu=True
    )
    Trainer(Model(4, 1), args, train_dataset=data, eval_dataset=data).train()


def diverged():
    trainer(rate=1e30)


def ultralytics():
    from PIL import Image
    from ultralytics import YOLO

    for split in "train", "val":
        for name in "red", "blue":
            os.makedirs(f"data/{split}/{name}")
            for i in range(4):
                Image.new("RGB", (32, 32), name).save(f"data/{split}/{name}/{i}.png")
    YOLO("yolo11n-cls.yaml").train(data="data", epochs=3, imgsz=32, workers=0, plots=False, amp=False, pretrained=False, project=os.getcwd())


target = os.path.join(os.path.dirname(os.path.abspath(__file__)), sys.argv[1])
os.chdir(tempfile.mkdtemp())
globals()[sys.argv[1]]()
for folder, _, names in os.walk("."):
    for name in names:
        if name in ("metrics.csv", "results.csv", "trainer_state.json") or "tfevents" in name and sys.argv[1] == "tensorboard":
            os.makedirs(os.path.join(target, folder), exist_ok=True)
            shutil.copy(os.path.join(folder, name), os.path.join(target, folder, "events.out.tfevents.0" if "tfevents" in name else name))
