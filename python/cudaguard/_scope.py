"""What every scope has in common."""

import functools
import inspect
import threading
import types
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any, Generic, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
Value = TypeVar("Value")


class _Openings(threading.local):
    def __init__(self) -> None:
        self.stack: list[ExitStack] = []


class Scope(Generic[Value]):
    """A context manager that is also a decorator. It can be reused, nested and shared.

    On a generator or a coroutine, one that goes `by_step` is open only while that function's own
    code runs. Any other stays open from its first step to its last.
    """

    def __init__(
        self, opening: Callable[[], AbstractContextManager[Value]], by_step: bool = True
    ) -> None:
        self._opening = opening
        self._by_step = by_step
        self._open = _Openings()

    def __enter__(self) -> Value:
        opened = ExitStack()
        value = opened.enter_context(self._opening())
        self._open.stack.append(opened)
        return value

    def __exit__(self, *error: Any) -> None:
        if not self._open.stack:
            raise RuntimeError("a cudaguard scope must end on the thread that opened it")
        self._open.stack.pop().__exit__(*error)

    def __call__(self, function: Function) -> Function:
        if inspect.isclass(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"a scope cannot decorate {function.__name__}; use `with` inside it")

        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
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
        with nullcontext() if self._by_step else self._opening():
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
