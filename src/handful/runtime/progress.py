"""Lets long work report its progress without knowing who, if anyone, shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]


def _silent(description: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda steps: None)


_display: ContextVar[Display] = ContextVar("display", default=_silent)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send every task that starts inside this block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def task(description: str, total: int | None) -> AbstractContextManager[Advance]:
    """Open a task of `total` steps; call the value with the number of steps just done."""
    return _display.get()(description, total)


def track(steps: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    """Yield `steps`, counting each one as progress."""
    with task(description, total) as advance:
        for step in steps:
            yield step
            advance(1)
