"""Imports one module for `check-import`, in a guarded interpreter: import_probe.py TARGET OUTCOME.

It runs as a script, so that the interpreter need not have the package. A framework calls cuInit
only once, and its CPU-only build never does. So the probe calls cuInit at every line that would
start CUDA if it came first. The library names that site, and applies the suppressions, as for any
other call.
"""

import contextlib
import ctypes
import fnmatch
import functools
import importlib.util
import json
import os
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any, NoReturn

doubts: list[str] = []


def start_cuda_in(owner: Any, name: str, would_start: Callable[[], bool] = lambda: True) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if would_start():
            ctypes.CDLL("libcuda.so.1").cuInit(0)
        return original(*args, **kwargs)

    for method in ("cache_clear", "cache_info"):
        if hasattr(original, method):
            setattr(watched, method, getattr(original, method))
    setattr(owner, name, watched)

    # The framework's other modules may have imported it by name.
    package = owner.__name__.partition(".")[0]
    for module_name, module in list(sys.modules.items()):
        is_its_module = module_name.partition(".")[0] == package and type(module) is ModuleType
        if is_its_module and vars(module).get(name) is original:
            setattr(module, name, watched)


def jax_may_use_cuda() -> bool:
    platforms = sys.modules["jax"].config.jax_platforms
    return not platforms or bool({"cuda", "gpu"} & set(platforms.split(",")))


def watch_jax_backends(bridge: Any) -> None:
    # The CUDA plugin would find no device, and its CUPTI crashes over the simulator.
    discover = bridge.discover_pjrt_plugins
    bridge.discover_pjrt_plugins = lambda: None if jax_may_use_cuda() else discover()
    # `backends` is not enough: the others cache their answers, so only a first call reaches it.
    for name in ("backends", "get_backend", "local_devices", "process_count"):
        start_cuda_in(bridge, name, jax_may_use_cuda)


def watch_jax_operations(pjit: Any) -> None:
    # Without fast-path data, a repeated operation goes through Python again, where it is seen.
    if hasattr(pjit, "_get_fastpath_data"):
        pjit._get_fastpath_data = lambda *_args, **_kwargs: None
    start_cuda_in(pjit, "_get_fastpath_data", jax_may_use_cuda)


def watch_pytorch(torch: ModuleType) -> None:
    def asks_the_driver() -> bool:
        return os.environ.get("PYTORCH_NVML_BASED_CUDA_CHECK") != "1"

    start_cuda_in(torch.cuda, "is_available", asks_the_driver)
    start_cuda_in(torch.cuda, "_lazy_init")
    start_cuda_in(torch.autograd, "backward")
    start_cuda_in(torch.autograd, "grad")
    if hasattr(torch, "accelerator"):
        start_cuda_in(torch.accelerator, "is_available", asks_the_driver)


def watch_cupy(cupy: ModuleType) -> None:
    # With no device, every call that starts the runtime ends in this error.
    start_cuda_in(cupy.cuda.runtime.CUDARuntimeError, "__init__")
    start_cuda_in(cupy.cuda, "is_available")


def watch_numba(cuda: ModuleType) -> None:
    if not cuda.config.ENABLE_CUDASIM:
        start_cuda_in(cuda.cudadrv.driver.Driver, "ensure_initialized")


# Each is called, and removed from here, as soon as its module has been executed.
WATCHERS: dict[str, Callable[[ModuleType], None]] = {
    "jax._src.xla_bridge": watch_jax_backends,
    "jax._src.pjit": watch_jax_operations,
    "torch": watch_pytorch,
    "cupy": watch_cupy,
    "numba.cuda": watch_numba,
}


def watch(name: str, module: ModuleType) -> None:
    try:
        if watcher := WATCHERS.pop(name, None):
            watcher(module)
    except AttributeError as error:
        doubts.append(f"this version of {name.partition('.')[0]} cannot be watched: {error}")


def import_file(name: str, path: str) -> ModuleType:
    """Imports by path, as a search by name could find another module of the same name."""
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    spec.loader.exec_module(module)
    return module


def submodules(package: str) -> Iterator[str]:
    """Lists a package's submodules, including folders of modules that have no `__init__.py`."""
    folders = list(getattr(sys.modules.get(package), "__path__", []))
    names = {module.name for module in pkgutil.iter_modules(folders)}
    for folder in filter(os.path.isdir, folders):
        for entry in os.scandir(folder):
            files = (file for _, _, inside in os.walk(entry.path) for file in inside)
            if entry.name.isidentifier() and any(file.endswith(".py") for file in files):
                names.add(entry.name)
    return (f"{package}.{name}" for name in sorted(names - {"__main__"}))


def import_module(name: str, file: str | None, target: dict[str, Any], subject: str) -> None:
    pid = os.getpid()
    try:
        if file and "." not in name and not file.endswith("__init__.py"):
            import_file(name, file)
        else:
            __import__(name)
            found = getattr(sys.modules.get(name), "__file__", None) or file
            if file and found and not os.path.samefile(found, file):
                doubts.append(f"Python finds {name} in {found}")
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__ and error.__traceback__.tb_next)
        doubts.append(f"{subject} raised {type(error).__name__}: {error}")
    if os.getpid() != pid:
        os._exit(0)
    for submodule in submodules(name) if target["recursive"] else ():
        if not any(fnmatch.fnmatchcase(submodule, glob) for glob in target["excluded"]):
            import_module(submodule, None, target, f"the import of {submodule}")


def finish(path: str) -> NoReturn:
    with open(path, "w", encoding="utf-8") as outcome:
        json.dump(doubts, outcome)
    os._exit(0)  # Skip the exit handlers, which are not part of the import.


def main(target: dict[str, Any], outcome: str) -> None:
    if not hasattr(ctypes.CDLL(None), "guard_active"):
        doubts.append("libguard.so was not preloaded into the interpreter")
        finish(outcome)
    # Load the simulator now, so that later requests for the driver get it, and open the log.
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(ctypes.c_int()))

    own_folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [*target["folders"], *(entry for entry in sys.path if entry != own_folder)]
    sys.argv[:] = ["-c"]
    hooks = import_file("_cudaguard_imports", f"{os.path.dirname(own_folder)}/_imports.py")
    watching = contextlib.ExitStack()  # It stays open until the process ends.
    for name in list(WATCHERS):
        watching.enter_context(hooks.once_imported(name, functools.partial(watch, name)))

    import_module(target["module"], target["file"], target, "the import")
    for thread in () if doubts else threading.enumerate():
        is_pooled = thread.name.startswith("ThreadPoolExecutor")
        if not (thread.daemon or is_pooled or thread is threading.current_thread()):
            thread.join()
    doubts.extend(f"{name} could not be watched" for name in WATCHERS if name in sys.modules)
    finish(outcome)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2])
