"""Lightning with mixed precision, torchmetrics, gradient clipping and a loader's worker."""

import added
import lightning
import torch
import torchmetrics
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(32, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 10)
        )
        self.accuracy = torchmetrics.Accuracy(task="multiclass", num_classes=10)

    def training_step(self, batch, index):
        inputs, labels = batch
        logits = self.layers(inputs)
        loss = nn.functional.cross_entropy(logits, labels)
        added.read(loss)
        self.accuracy(logits, labels)
        self.log("loss", loss, prog_bar=True)
        self.log("accuracy", self.accuracy)
        self.log("rate", 0.1)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


size = 32 * added.steps(4)
samples = TensorDataset(torch.randn(size, 32), torch.randint(10, (size,)))
trainer = lightning.Trainer(
    max_epochs=2,
    accelerator="gpu",
    devices=1,
    precision="16-mixed",
    gradient_clip_val=1.0,
    logger=False,
    plugins=[LightningEnvironment()],  # never start MPI
)
trainer.fit(Classifier(), DataLoader(samples, 32, shuffle=True, num_workers=1, pin_memory=True))
added.finish()
