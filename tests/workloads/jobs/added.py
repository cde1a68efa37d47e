"""The hidden read that each job adds to its training step, and what came of it."""

import json
import os
import sys
from pathlib import Path

reads = set()


def read(loss):
    try:
        loss.item()
    except RuntimeError as error:
        reads.add(str(error).splitlines()[0])
    else:
        reads.add("allowed")


def finish():
    """Leaves the outcome in a file, as ranks share their output."""
    torch = sys.modules.get("torch")
    outcome = {"reads": sorted(reads), "reserved": torch and torch.cuda.max_memory_reserved()}
    Path(f"outcome-{os.getpid()}.json").write_text(json.dumps(outcome))
