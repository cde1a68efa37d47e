"""Print what auditing adds to a real training step: training_step.py LIBRARY."""

import importlib.util
import os
import statistics
import subprocess
import sys
import time


def seconds_per_step() -> float:
    import torch

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    batch = torch.randn(32, 128, 512)
    times = []
    for _ in range(120):
        before = time.perf_counter()
        loss = model(batch.cuda()).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()
        times.append(time.perf_counter() - before)
    return statistics.median(times[20:])


def compare(library: str) -> None:
    def measure(**variables: str) -> float:
        return float(
            subprocess.check_output([sys.executable, __file__], env=os.environ | variables)
        )

    audit = {"LD_PRELOAD": library, "GUARD_MODE": "audit", "GUARD_LOG": os.devnull}
    ratios = [measure(**audit) / measure() for _ in range(3)]
    print("audited training step / unguarded:", *(f"{ratio:.3f}" for ratio in ratios))


if importlib.util.find_spec("torch") is None:
    print("skipped the training step: PyTorch is not installed")
elif len(sys.argv) > 1:
    compare(sys.argv[1])
else:
    print(seconds_per_step())
