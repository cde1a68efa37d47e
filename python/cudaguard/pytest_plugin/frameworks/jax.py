"""JAX's default device, and the copies that XLA makes later, on threads of its own."""

import os
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from cudaguard import Frame
from cudaguard.pytest_plugin.frameworks.framework import Witness, Work

PATIENCE_SECONDS = 2
NOT_SITES = {"jax", "jaxlib", "numpy", "cudaguard", *sys.stdlib_module_names} - {"test"}

# Where JAX's Python code asks XLA for a copy. They are private, so they only ever name a copy that
# the driver saw: in a JAX that lacks one, the test still fails, without the line.
COPYING_FUNCTIONS = ("batched_device_put", "batched_copy_array_to_devices_with_sharding")
COPYING_METHODS = (
    "_single_device_array_to_np_array_did_copy",
    "_copy_single_device_array_to_host_async",
)


@contextmanager
def default_device(jax: Any, device: str) -> Iterator[None]:
    """Also starts JAX's backends, as its first operation on any device would."""
    try:
        default = jax.local_devices(backend=device)[0]
    except RuntimeError:
        default = device  # a JAX without that backend fails only the tests that use it
    before = jax.config.jax_default_device
    # Unlike jax.default_device(), this reaches the threads that a test starts.
    jax.config.update("jax_default_device", default)
    try:
        yield
    finally:
        jax.config.update("jax_default_device", before)


def _has_busy_native_thread() -> bool:
    pythons = {str(thread.native_id) for thread in threading.enumerate()}
    pythons.add(str(threading.get_native_id()))
    for thread in set(os.listdir("/proc/self/task")) - pythons:
        with suppress(OSError):  # it has ended
            status = Path(f"/proc/self/task/{thread}/stat").read_bytes()
            if status.rpartition(b") ")[2].startswith((b"R", b"D")):
                return True
    return False


def finish_background_work() -> None:
    """Waits for XLA to issue the copies that it has accepted, so that they count for their test.

    JAX cannot wait for an array that has been dropped, so this waits for XLA's threads to sleep.
    They hand work to each other, which one look at each in turn could miss.
    """
    if "jax" not in sys.modules:
        return
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (_has_busy_native_thread() or _has_busy_native_thread()) and time.monotonic() < deadline:
        time.sleep(0.001)


def _calling_site() -> Frame:
    for frame, line in traceback.walk_stack(sys._getframe()):
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in NOT_SITES:
            return Frame(frame.f_code.co_name, frame.f_code.co_filename, line)
    return Frame()


def _forget_fast_paths() -> None:
    """A jitted call that has moved an argument would next do so from C++, unobserved.

    Unlike jax.clear_caches(), this keeps what has been compiled.
    """
    with suppress(KeyError, AttributeError):
        sys.modules["jax._src.lib"]._jax.PjitFunctionCache.clear_all()


@contextmanager
def _observing(owner: Any, name: str, observe: Callable[[list[Any]], None]) -> Iterator[None]:
    """Shows `observe` the arguments and result of each call of the owner's function."""
    original = getattr(owner, name)

    def observed(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = original(*args, **kwargs)
        observe([*args, result])
        return result

    setattr(owner, name, observed)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def witness(jax: Any) -> Iterator[Witness]:
    asked: Work = Counter()

    def is_on_gpu(value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(is_on_gpu, value))
        return isinstance(value, array) and any(
            device.platform == "gpu" for device in value.sharding.device_set
        )

    def note(values: list[Any]) -> None:
        if is_on_gpu(values):
            asked["copy", _calling_site()] += 1

    def name_copies(work: Work) -> Work:
        named = asked.copy()
        asked.clear()
        if named:
            _forget_fast_paths()
        unnamed = Counter({key: n for key, n in work.items() if key[0] == "copy" and key[1].module})
        return (work - unnamed) | named if unnamed and named else work

    client = getattr(sys.modules.get("jax._src.lib"), "xla_client", None)
    array = getattr(sys.modules.get("jax._src.array"), "ArrayImpl", ())
    with ExitStack() as observers:
        for owner, names in [(client, COPYING_FUNCTIONS), (array, COPYING_METHODS)]:
            for name in names:
                if hasattr(owner, name):
                    observers.enter_context(_observing(owner, name, note))
        yield name_copies
