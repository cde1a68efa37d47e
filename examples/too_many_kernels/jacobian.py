"""Two ways to fill a Jacobian: a kernel for each entry, or one for all.

cudaguard run --storm=log -- python jacobian.py slow
cudaguard run --budget=launches=100 -- python jacobian.py fast
"""

import sys

import torch

SIZE = 100


def slow_jacobian(x: torch.Tensor) -> torch.Tensor:
    jacobian = torch.empty(SIZE, SIZE, device=x.device)
    for row in range(SIZE):
        for column in range(SIZE):
            torch.mul(x[row], x[column], out=jacobian[row, column])
    return jacobian


def fast_jacobian(x: torch.Tensor) -> torch.Tensor:
    return x[:, None] * x[None, :]


if __name__ == "__main__":
    (slow_jacobian if sys.argv[1:] == ["slow"] else fast_jacobian)(torch.rand(SIZE).cuda())
