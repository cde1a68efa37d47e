"""Its worker fails, because an import has started CUDA before the fork.

cudaguard check-import curious
cudaguard run --init=defer -- python forks.py
"""

import multiprocessing

import curious
import torch


def work() -> list[float]:
    return torch.ones(2).cuda().tolist()


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(curious.HAS_GPU, pool.apply(work))
