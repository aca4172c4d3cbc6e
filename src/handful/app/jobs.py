"""Work in the background, whose progress and failure the page shows."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import copy_context

from handful.errors import HandfulError
from handful.runtime import progress

PATIENCE_SECONDS = 10


def message_of(error: BaseException) -> str:
    if isinstance(error, HandfulError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}."
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, and try again."
    logging.getLogger("handful").error("Unexpected failure", exc_info=error)
    return f"Something unexpected went wrong ({type(error).__name__}). The terminal has the details."


class Job:
    """Runs `work` in a thread of its own whenever it is woken, also after a failure."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.activity: str | None = None  # the task in hand
        self.problem: str | None = None  # why the last run failed
        self._work = work
        self._changed = threading.Condition()
        self._wanted = self._running = self._stopping = False
        self._thread = threading.Thread(target=copy_context().run, args=(self._loop,), daemon=True)
        self._thread.start()

    @property
    def busy(self) -> bool:
        with self._changed:
            return self._wanted or self._running

    def wake(self) -> None:
        with self._changed:
            self._wanted = True
            self._changed.notify_all()

    def pause(self, seconds: float = 0) -> None:
        """For `work` to call between its steps. It does not return once the job is to stop."""
        with self._changed:
            if self._changed.wait_for(lambda: self._stopping, seconds):
                raise CancelledError

    def pause_while(self, condition: Callable[[], bool], most_seconds: float = math.inf) -> None:
        deadline = time.monotonic() + most_seconds
        self.pause()
        while condition() and time.monotonic() < deadline:
            self.pause(0.05)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def join(self) -> None:
        self._thread.join(PATIENCE_SECONDS)

    def _loop(self) -> None:
        while True:
            with self._changed:
                self._running = False
                self._changed.wait_for(lambda: self._wanted or self._stopping)
                if self._stopping:
                    return
                self._wanted, self._running, self.problem = False, True, None
            try:
                with progress.shown_by(self._shown):
                    self._work()
            except BaseException as error:  # a library's exit or panic too, which would end the thread unseen
                if not self._stopping:
                    self.problem = message_of(error)

    @contextmanager
    def _shown(self, description: str, total: int | None) -> Iterator[progress.Advance]:
        outer, self.activity = self.activity, description
        try:
            yield lambda steps: self.pause()
        finally:
            self.activity = outer
