"""Train with Lightning, and resume from last.ckpt."""

import os

import lightning as L
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Classifier(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Linear(256, 10))

    def loss(self, batch):
        x, y = batch
        return nn.functional.cross_entropy(self.net(x), y)

    def training_step(self, batch):
        return self.loss(batch)

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch))

    def on_train_epoch_end(self):
        self.print(f"epoch {self.current_epoch + 1}/{self.trainer.max_epochs}  val_loss {self.trainer.callback_metrics['val_loss']:.4f}")

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=3e-3)


# Your data goes here. The seed keeps the split the same on every start.
L.seed_everything(0)
inputs = torch.randn(2048, 32)
labels = (inputs @ torch.randn(32, 10)).argmax(dim=1)
train, val = random_split(TensorDataset(inputs, labels), [0.9, 0.1])

# Without the version counter a new start overwrites last.ckpt, rather than go on in last-v1.ckpt.
where = {"dirpath": os.environ.get("SNIPE_CHECKPOINT_DIR", "out"), "enable_version_counter": False}
best = ModelCheckpoint(filename="best", monitor="val_loss", **where)
# A callback of its own: save_last=True on the one above would skip the epochs that do not improve.
last = ModelCheckpoint(filename="last", **where)

trainer = L.Trainer(
    max_epochs=int(os.environ.get("EPOCHS", 20)),
    callbacks=[best, last],
    logger=False,
    enable_progress_bar=False,
)
trainer.fit(
    Classifier(),
    DataLoader(train, batch_size=64, shuffle=True),
    DataLoader(val, batch_size=64),
    # This is out/last.ckpt, or None on a first start. "last" would start from zero if it found nothing.
    ckpt_path=os.environ.get("SNIPE_RESUME_FROM"),
)

# By name: best.best_model_path may still be a path on the machine before.
model = Classifier.load_from_checkpoint(os.path.join(best.dirpath, "best.ckpt"), map_location="cpu")
os.makedirs("results", exist_ok=True)
torch.save(model.net.state_dict(), "results/model.pt")
