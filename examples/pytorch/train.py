"""A plain PyTorch loop that, however often it is killed, ends as if it never was."""

import os
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

epochs = int(os.environ.get("EPOCHS", 20))
checkpoints = Path(os.environ.get("SNIPE_CHECKPOINT_DIR", "out"))
checkpoints.mkdir(parents=True, exist_ok=True)
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)

# Your data and model go here.
inputs = torch.randn(2048, 32)
labels = (inputs @ torch.randn(32, 10)).argmax(dim=1)
loader = DataLoader(TensorDataset(inputs, labels), batch_size=64, shuffle=True)
model = nn.Sequential(nn.Linear(32, 256), nn.ReLU(), nn.Dropout(0.1), nn.Linear(256, 10)).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

done = 0
if resume_from := os.environ.get("SNIPE_RESUME_FROM"):  # out/last.pt; unset on a first start
    state = torch.load(resume_from, map_location="cpu", weights_only=True)
    done = state["epoch"]
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    scheduler.load_state_dict(state["scheduler"])
    torch.set_rng_state(state["rng"])
    torch.cuda.set_rng_state_all(state["cuda_rng"][: torch.cuda.device_count()])
    print(f"resuming after epoch {done}")

for epoch in range(done + 1, epochs + 1):
    for x, y in loader:
        loss = nn.functional.cross_entropy(model(x.to(device)), y.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    scheduler.step()
    print(f"epoch {epoch}/{epochs}  loss {loss.item():.4f}")

    state = {
        "epoch": epoch,
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scheduler": scheduler.state_dict(),
        # Shuffling and dropout draw on these. If you use `random` or NumPy, save their states too.
        "rng": torch.get_rng_state(),
        "cuda_rng": torch.cuda.get_rng_state_all(),
    }
    # In place: if this is cut short, snipe sees that the file is torn and brings back the store's last whole one.
    torch.save(state, checkpoints / "last.pt")

Path("results").mkdir(exist_ok=True)
torch.save(model.cpu().state_dict(), "results/model.pt")
