"""Print what an audit adds to real PyTorch work: overhead.py LIBRARY [FILE]."""

import importlib.util
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROUNDS = 15
CASES = {"training step": 10, "tiny operation": 5000, ".item()": 2000}


def serve():
    """Times each case that is named on standard input."""
    import torch

    layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimiser = torch.optim.AdamW(model.parameters())
    batch, x = torch.randn(32, 128, 512), torch.ones(1).cuda()

    def step():
        loss = model(batch.cuda()).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    actions = dict(zip(CASES, (step, lambda: x + x, x.item), strict=True))
    for name in map(str.strip, sys.stdin):
        before = time.perf_counter()
        for _ in range(CASES[name]):
            actions[name]()
        torch.cuda.synchronize()
        print((time.perf_counter() - before) / CASES[name], flush=True)


def compare(library):
    """Takes turns between three processes. The second unguarded one shows the noise."""
    audit = {"LD_PRELOAD": f"{library} {os.environ.get('LD_PRELOAD', '')}"}
    audit |= {"GUARD_MODE": "audit", "GUARD_LOG": os.devnull}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    servers = [
        subprocess.Popen([sys.executable, __file__], env=os.environ | variables, **pipes)
        for variables in ({}, audit, {})
    ]

    def seconds(server, name):
        print(name, file=server.stdin, flush=True)
        return float(server.stdout.readline())

    for name in CASES:
        _warm_up, *rounds = ([seconds(s, name) for s in servers] for _ in range(ROUNDS + 1))
        plain, audited, again = (
            statistics.median(each[0] for each in rounds),
            statistics.median(each[1] / each[0] for each in rounds),
            statistics.median(each[2] / each[0] for each in rounds),
        )
        yield f"{name}: {plain * 1e6:.1f} us; audited {audited:.3f}x; unguarded again {again:.3f}x"
    for server in servers:
        server.communicate()


if importlib.util.find_spec("torch") is None:
    print("skipped the overhead: PyTorch is not installed")
elif sys.argv[1:]:
    with Path(sys.argv[2] if sys.argv[2:] else os.devnull).open("w") as file:
        for line in compare(sys.argv[1]):
            print(line, flush=True)
            print(line, file=file, flush=True)
else:
    serve()
