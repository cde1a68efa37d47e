"""The `Scope` class, on which every guard and budget of the Python API is built."""

import functools
import inspect
import threading
import types
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, Generic, TypeVar, cast

from cudaguard._tasks import current_task
from cudaguard._torch_compile import Function, begin_block, end_block, is_traced

Value = TypeVar("Value")


class _Openings(threading.local):
    def __init__(self) -> None:
        self.stack: list[tuple[object, ExitStack, object]] = []


_open = _Openings()


class Scope(Generic[Value]):
    """A context manager that is also a decorator. It can be reused, nested and shared.

    When it decorates a generator or a coroutine, a scope with `by_step` is open only while that
    function's own code runs. Any other scope stays open from the first step to the last.
    """

    # `opening` gets its inputs through `arguments`, as torch.compile cannot pass a closure on.
    def __init__(
        self,
        opening: Callable[..., AbstractContextManager[Value]],
        by_step: bool = True,
        arguments: tuple[object, ...] = (),
        counts_work: bool = False,
    ) -> None:
        self._opening = opening
        self._by_step = by_step
        self._arguments = arguments
        self._counts_work = counts_work

    def __enter__(self) -> Value:
        if is_traced():
            if self._opening is not nullcontext:
                begin_block(self._counts_work)
            return None  # type: ignore[return-value]
        opened = ExitStack()
        value = opened.enter_context(self._opening(*self._arguments))
        _open.stack.append((self, opened, current_task()))
        return value

    def __exit__(self, *error: Any) -> None:
        if is_traced():
            if self._opening is not nullcontext:
                end_block(self._opening, self._arguments, self._counts_work)
            return
        own = [entry for entry in _open.stack if entry[0] is self]
        if not own:
            raise RuntimeError("a cudaguard scope must end on the thread that opened it")
        task = current_task()
        own = [entry for entry in own if entry[2] is task] or own
        _open.stack.remove(own[-1])
        own[-1][1].__exit__(*error)

    def __call__(self, function: Function) -> Function:
        if inspect.isclass(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"a scope cannot decorate {function.__name__}; use `with` inside it")
        if self._opening is nullcontext:
            return function

        def plain(*args: Any, **kwargs: Any) -> Any:
            # Older PyTorch can only trace a context manager that is made in the traced code.
            with Scope(self._opening, self._by_step, self._arguments, self._counts_work):
                return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            return (yield from self._step_through(function(*args, **kwargs)))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            return await self._step_through(function(*args, **kwargs))

        wrapper = generator if inspect.isgeneratorfunction(function) else plain
        wrapper = coroutine if inspect.iscoroutinefunction(function) else wrapper
        return cast(Function, functools.wraps(function)(wrapper))

    @types.coroutine
    def _step_through(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        with nullcontext() if self._by_step else self._opening(*self._arguments):
            return (yield from self._steps_of(steps))

    def _steps_of(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        resume: Callable[[Any], Any] = steps.send
        value: Any = None
        while True:
            with self if self._by_step else nullcontext():
                try:
                    yielded = resume(value)
                except StopIteration as end:
                    return end.value
            try:
                resume, value = steps.send, (yield yielded)
            except BaseException as error:
                resume, value = steps.throw, error


def no_scope() -> Scope[None]:
    """A scope that does nothing. torch.compile can break a graph only in a real `nullcontext`."""
    return nullcontext() if is_traced() else Scope(nullcontext)  # type: ignore[return-value]
