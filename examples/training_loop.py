"""A training loop with three hidden transfers, and the same loop repaired.

cudaguard run --transfer=log -- python training_loop.py
cudaguard run --transfer=disallow -- python training_loop.py repaired
"""

import sys

import torch
from torch.utils.data import DataLoader, TensorDataset


class Scale(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(8))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x * self.weight)


model = torch.nn.Sequential(Scale(), Scale()).to("cuda")
optimiser = torch.optim.Adam(model.parameters())
loader = DataLoader(TensorDataset(torch.rand(40, 8), torch.rand(40, 8)), batch_size=4)


def train() -> None:
    for step, (x, y) in enumerate(loader):
        offset = torch.tensor([0.5], device="cuda")  # hidden upload
        loss = (model(x.to("cuda")) + offset - y.to("cuda")).square().mean()
        if torch.isnan(loss):  # hidden download
            print("the loss is not a number")
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % 5 == 0:
            print(f"loss {loss:.3f}")  # hidden download


def train_repaired() -> None:
    offset = torch.tensor([0.5]).to("cuda")
    losses = []
    for x, y in loader:
        loss = (model(x.to("cuda")) + offset - y.to("cuda")).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    print("losses", torch.stack(losses).cpu().tolist())


if __name__ == "__main__":
    train_repaired() if sys.argv[1:] == ["repaired"] else train()
