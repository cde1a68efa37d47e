"""Compiles functions that hold scopes, and shows what became of each and of its graphs."""

import contextlib
import sys
import warnings

import cudaguard
import torch
from outcomes import show

SCOPES = {
    "none": None,
    "explicit": lambda: cudaguard.explicit(),
    "allow": lambda: cudaguard.transfer_guard("allow"),
    "disallow": lambda: cudaguard.transfer_guard_device_to_host("disallow"),
    "no_waits": lambda: cudaguard.sync_guard("disallow"),
    "budget": lambda: cudaguard.budget(transfers=0, memory="1GiB"),
    "no_gpu": lambda: cudaguard.no_gpu(),
}


def functions(scope):
    decorator = scope() if scope else lambda function: function
    scope = scope or contextlib.nullcontext

    def computes(x):
        y = x.sin()
        with scope():
            y = y + 1
        return y * 2

    def reads(x):
        y = x.sin()
        with scope():
            value = y[0].item()
        return y * value

    def reads_after(x):
        with scope():
            y = x.sin()
        return y * y[0].item()

    def reads_twice(x):
        with scope():
            value = x[0].item()
        return x * value * x[1].item()

    def decorates_inside(x):
        return scope()(lambda y: y + 1)(x)

    @decorator
    def decorated(x):
        return x * x.sin()[0].item()

    def waits(x):
        with scope():
            torch.cuda.current_stream().synchronize()
        return x * x[0].item()

    usual = computes, reads, reads_after, reads_twice, decorates_inside, decorated
    return (*usual, waits) if scope is SCOPES["no_waits"] else usual


def outcome(function, x, fullgraph):
    graphs = []

    def backend(module, inputs):
        graphs.append(module)
        return torch._dynamo.lookup_backend(sys.argv[1])(module, inputs)

    torch.compiler.reset()
    compiled, results = torch.compile(function, backend=backend, fullgraph=fullgraph), set()
    with warnings.catch_warnings(record=True) as warned:
        for _ in range(2):
            try:
                compiled(x)
                results.add("ran")
            except (cudaguard.Violation, cudaguard.NotActiveError) as error:
                results.add(type(error).__name__)
            except RuntimeError as error:
                results.add("refused" if "not permitted" in str(error) else str(error))
    if any("cudaguard scope" in str(warning.message) for warning in warned):
        results.add("warned")
    return [" ".join(sorted(results)), len(graphs)]


x = torch.ones(4).cuda()
show(
    {
        f"{name}, {function.__name__}{', whole' * fullgraph}": outcome(function, x, fullgraph)
        for name in sys.argv[2:]
        for function in functions(SCOPES[name])
        for fullgraph in (False, True)
    }
)
