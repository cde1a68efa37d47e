"""The environment in which a program gets simulated GPUs, and never a real one."""

import argparse
import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

from cudaguard.commands import cards, installation, quantities
from cudaguard.commands.parsing import CommandError, Parser

MOST_DEVICES = 64
MOST_MEMORY = 1 << 40
MOST_RANKS = 4096
RANKS_OF_A_MACHINE = 8
LAUNCHERS = ("torchrun", "torch.distributed.run", "torch.distributed.launch")
DEFAULTS = {"CUDASIM_DEVICES": "1", "CUDASIM_MEMORY": str(80 << 30), "CUDASIM_VALUES": "auto"}

# What each level of --simulate-values computes.
LEVELS = {
    "auto": "values are computed on the CPU, up to a limit of work and memory",
    "all": "values are computed on the CPU",
    "small": "only small tensors are computed",
    "none": "no value is computed",
}

REDIRECT = "libcudasim_redirect.so"
# The driver and NVML are preloaded too, so that no RPATH or later LD_LIBRARY_PATH finds real ones.
PRELOADS = (f"standins/{REDIRECT}", "libcuda.so.1", "libnvidia-ml.so.1")

COMPILER_CACHES = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "VLLM_CACHE_ROOT": "vllm",  # vLLM keeps an index of its Inductor cache here.
}
XLA_FLAGS = (
    # A graph's conditional nodes are steered by kernels, and libraries' calls would be captured
    # into an existing graph, which the simulator cannot do.
    "--xla_gpu_enable_command_buffer="
    "-CONDITIONAL,-WHILE,-CUBLAS,-CUBLASLT,-CUDNN,-CUSTOM_CALL,-COLLECTIVES",
    # Tuning would compile many kernels, and compare times and results that mean nothing.
    "--xla_gpu_autotune_level=0",
)

FAILURE_NOTE = (
    "this run read a value that the simulator did not compute. That may be the cause, if its error "
    "is about a size, an index, a NaN or another value from the GPU"
)
TIMEOUT_NOTE = (
    "this run read a value that the simulator did not compute, so a loop that waits for a value "
    "from the GPU may never end"
)


def add_flags(parser: Parser) -> None:
    add = parser.add_argument_group("running with no GPU").add_argument
    add("--simulate", action="store_true", help="give it simulated GPUs, which compute on the CPU")
    add("--simulate-devices", metavar="N", help="how many (default: 1)")
    add("--simulate-card", metavar="NAME", help=f"which card: {', '.join(cards.CARDS)}")
    add(
        "--simulate-memory", metavar="SIZE", help="the memory of each (default: the card's, or 80G)"
    )
    add("--simulate-ranks", metavar="N", help="let the one process stand for rank 0 of N")
    levels = f"how much they compute: {', '.join(LEVELS)} (default: auto)"
    add("--simulate-values", metavar="LEVEL", help=levels)
    kept = "a file or folder that even a dry run really writes; it can be repeated"
    add("--simulate-keep", metavar="PATH", action="append", default=[], help=kept)


def _level(source: str, typed: str) -> str:
    level = typed.strip().lower()
    if level not in LEVELS:
        raise CommandError(f"{source}={typed} is not known; write one of {', '.join(LEVELS)}")
    return level


def whole_number(source: str, typed: str, most: int) -> int:
    if not (typed.isascii() and typed.isdigit() and len(typed) < 20 and 1 <= int(typed) <= most):
        raise CommandError(f"{source}={typed} is not a whole number from 1 to {most}")
    return int(typed)


def memory_size(source: str, typed: str) -> int:
    size = quantities.size(source, typed)
    if not 1 << 20 <= size <= MOST_MEMORY:
        raise CommandError(f"{source}={typed} is not from 1M to 1T")
    return size


def rank_variables(source: str, typed: str, command: Sequence[str]) -> dict[str, str]:
    """What torchrun would give rank 0, on machines of eight GPUs."""
    ranks = whole_number(source, typed, MOST_RANKS)
    if launcher := next((word for word in command if os.path.basename(word) in LAUNCHERS), None):
        raise CommandError(
            f"{source} takes the place of {launcher}; run the script itself, as in python train.py"
        )
    local_ranks = min(ranks, RANKS_OF_A_MACHINE)
    values = {
        **dict.fromkeys(["RANK", "LOCAL_RANK", "GROUP_RANK", "ROLE_RANK"], 0),
        **dict.fromkeys(["CUDASIM_RANKS", "WORLD_SIZE", "ROLE_WORLD_SIZE"], ranks),
        **dict.fromkeys(["CUDASIM_DEVICES", "LOCAL_WORLD_SIZE"], local_ranks),
        "GROUP_WORLD_SIZE": -(-ranks // local_ranks),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RUN_ID": "none",
    }
    return {name: str(value) for name, value in values.items()}


def variables_for(options: argparse.Namespace, command: Sequence[str]) -> dict[str, str]:
    """The variables that stand for the flags that were given."""
    for name in "devices", "card", "memory", "ranks", "values", "keep":
        if not options.simulate and getattr(options, f"simulate_{name}") not in (None, []):
            raise CommandError(f"--simulate-{name} needs --simulate")
    variables: dict[str, str] = {}
    if (typed := options.simulate_card) is not None:
        variables |= cards.named("--simulate-card", typed).variables()
    if (typed := options.simulate_ranks) is not None:
        variables |= rank_variables("--simulate-ranks", typed, command)
    if (typed := options.simulate_values) is not None:
        variables["CUDASIM_VALUES"] = _level("--simulate-values", typed)
    if (typed := options.simulate_devices) is not None:
        variables["CUDASIM_DEVICES"] = str(whole_number("--simulate-devices", typed, MOST_DEVICES))
    if (typed := options.simulate_memory) is not None:
        variables["CUDASIM_MEMORY"] = str(memory_size("--simulate-memory", typed))
    return variables


def is_simulated() -> bool:
    """Whether this process was started with the simulator preloaded."""
    return hasattr(ctypes.CDLL(None), "cudasim_held")


def notice(environment: dict[str, str]) -> str:
    count = environment.get("CUDASIM_DEVICES", "1")
    computed = LEVELS.get(environment.get("CUDASIM_VALUES", ""), LEVELS["none"])
    gpus = " ".join(filter(None, [count, environment.get("CUDASIM_CARD"), "GPU"]))
    rank = f", as rank 0 of {ranks}" if (ranks := environment.get("CUDASIM_RANKS")) else ""
    return f"simulating {gpus}{'' if count == '1' else 's'}{rank}: {computed}"


def _compiler_caches(environment: dict[str, str]) -> dict[str, str]:
    """Apart from the real ones, in which the winners of simulated tuning would be used again."""
    return {
        name: os.path.join(environment[name], "simulated")
        if environment.get(name)
        else str(installation.cache_home(environment) / "cudaguard-simulated" / default)
        for name, default in COMPILER_CACHES.items()
    }


def _xla_flags(users: str) -> str:
    """The user's come last, and win. A value that is not a flag names a file of them."""
    if users.strip() and not users.lstrip().startswith("-"):
        return users
    return " ".join([*XLA_FLAGS, users]).strip()


def simulated(environment: dict[str, str], folder: Path | None = None) -> dict[str, str]:
    """`environment` with the simulator in `folder`, by default the package's own."""
    folder = folder or installation.loadable_folder() / "simulator"
    for name in PRELOADS:
        # The loader would only warn, and the program would go on to a real GPU.
        if not (folder / name).exists():
            raise CommandError(f"{folder / name} is missing; install the package again")
    preloads = environment.get("LD_PRELOAD", "").replace(":", " ").split()
    if REDIRECT in map(os.path.basename, preloads):
        return environment

    own_preloads = [str(folder / name) for name in PRELOADS]
    own_search = [str(folder / "standins"), str(folder)]
    card = environment.get("CUDASIM_CARD")
    defaults = DEFAULTS | (cards.named("CUDASIM_CARD", card).variables() if card else {})
    machine = {name: environment.get(name) or default for name, default in defaults.items()}
    machine |= {"CUDASIM_CARD": defaults["CUDASIM_CARD"]} if card else {}
    machine["CUDASIM_VALUES"] = _level("CUDASIM_VALUES", machine["CUDASIM_VALUES"])
    values = {
        "TRITON_LIBCUDA_PATH": str(folder),
        "XLA_FLAGS": _xla_flags(environment.get("XLA_FLAGS", "")),
        **_compiler_caches(environment),
    }
    lists = {
        "LD_PRELOAD": ":".join([*preloads, *own_preloads]),
        "LD_LIBRARY_PATH": ":".join(
            filter(None, [*own_search, environment.get("LD_LIBRARY_PATH")])
        ),
    }
    # What GUARD_FOLLOW puts back for a child: our own part, and nothing of the user's.
    kept = values | {
        "XLA_FLAGS": _xla_flags(""),
        "LD_PRELOAD": ":".join(own_preloads),
        "LD_LIBRARY_PATH": ":".join(own_search),
    }
    result = environment | machine | values | lists
    result |= {f"CUDAGUARD_KEEP_{name}": value for name, value in kept.items()}
    result.pop("CUDA_VISIBLE_DEVICES", None)  # it names the machine's own cards
    return result


def followed(environment: dict[str, str]) -> dict[str, str]:
    """So that a child with a cleaned environment gets no real GPU either."""
    return environment | {"GUARD_FOLLOW": environment.get("GUARD_FOLLOW", "").strip() or "1"}
