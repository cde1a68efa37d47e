"""Imports one module for `check-import`, in a guarded interpreter: import_probe.py MODULE OUTCOME.

It runs as a script, so that the interpreter need not have the package. A CPU-only build of a
framework never calls the driver, so the probe calls cuInit wherever the CUDA build would. The
library then names that site, and applies the suppressions, as for any other call.
"""

import ctypes
import functools
import importlib.machinery
import os
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

doubts: list[str] = []


def start_cuda_in(
    owner: ModuleType, name: str, would_start: Callable[[], bool] = lambda: True
) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if would_start():
            ctypes.CDLL("libcuda.so.1").cuInit(0)
        return original(*args, **kwargs)

    # The framework's other modules may have imported it by name.
    package = owner.__name__.partition(".")[0]
    for module_name, module in list(sys.modules.items()):
        is_its_module = module_name.partition(".")[0] == package and type(module) is ModuleType
        if module is owner or (is_its_module and vars(module).get(name) is original):
            setattr(module, name, watched)


def watch_jax(bridge: ModuleType) -> None:
    def may_use_cuda() -> bool:
        platforms = sys.modules["jax"].config.jax_platforms
        return not platforms or bool({"cuda", "gpu"} & set(platforms.split(",")))

    # The CUDA build needs this too: with no GPU in the machine, it never tries the driver.
    start_cuda_in(bridge, "_init_backend", may_use_cuda)


def watch_pytorch(torch: ModuleType) -> None:
    def asks_the_driver() -> bool:
        return os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK") != "1"

    if torch.version.cuda is not None:
        return
    start_cuda_in(torch.cuda, "is_available", asks_the_driver)
    start_cuda_in(torch.cuda, "_lazy_init")
    start_cuda_in(torch.autograd, "backward")
    start_cuda_in(torch.autograd, "grad")
    if hasattr(torch, "accelerator"):
        start_cuda_in(torch.accelerator, "is_available", asks_the_driver)


class Watchers:
    """A finder that sets a framework's watcher as soon as its module has run."""

    def __init__(self) -> None:
        self.waiting = {"jax._src.xla_bridge": watch_jax, "torch": watch_pytorch}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self.waiting:
            return None
        finders = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            execute = spec.loader.exec_module

            def execute_and_watch(module: ModuleType) -> None:
                execute(module)
                self.watch(name)

            spec.loader.exec_module = execute_and_watch  # type: ignore[method-assign]
        return spec

    def watch(self, name: str) -> None:
        watcher = self.waiting.pop(name, None)
        try:
            if watcher is not None:
                watcher(sys.modules[name])
        except AttributeError as error:
            doubts.append(f"this version of {name.partition('.')[0]} cannot be watched: {error}")


def finish(path: str, problem: str) -> NoReturn:
    with open(path, "w", encoding="utf-8", errors="backslashreplace") as outcome:
        outcome.write(problem + "\n")
    os._exit(0)  # what exit handlers do is no part of the import


def main(module: str, outcome: str) -> None:
    if not hasattr(ctypes.CDLL(None), "guard_active"):
        finish(outcome, "libguard.so was not preloaded into the interpreter")
    # From here on, whoever asks for the driver gets the simulator, and the log has begun.
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(ctypes.c_int()))

    own_folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [os.getcwd(), *(entry for entry in sys.path if entry != own_folder)]
    sys.argv[:] = ["-c"]
    watchers = Watchers()
    for name in watchers.waiting.keys() & sys.modules.keys():
        watchers.watch(name)
    sys.meta_path.insert(0, watchers)

    pid = os.getpid()
    try:
        __import__(module)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        doubts.insert(0, f"the import raised {type(error).__name__}: {error}")
    else:
        for thread in threading.enumerate():
            is_pooled = thread.name.startswith("ThreadPoolExecutor")
            if not (thread.daemon or is_pooled or thread is threading.current_thread()):
                thread.join()
    if os.getpid() != pid:
        os._exit(0)
    doubts.extend(
        f"{name} could not be watched" for name in watchers.waiting if name in sys.modules
    )
    finish(outcome, doubts[0] if doubts else "")


if __name__ == "__main__":
    main(*sys.argv[1:])
