"""Spreads work over the processor's cores, with one pool of threads at work at a time.

BLAS, OpenCV and PyTorch each bring a pool that waits by spinning. On small matrices, or on a busy machine,
those pools cost many times what they save, so handful's own threads do the spreading instead.
"""

import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import is_dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from handful.runtime import memory
from handful.runtime.settings import whole_number

T = TypeVar("T")
Result = TypeVar("Result")
MOST_THREADS = 16
# A thread reserves about 130 MB for its stack, its malloc arena and BLAS. Threads get a quarter of a cap.
ADDRESS_SPACE_PER_THREAD = 4 * 130_000_000

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    return iter(lambda: list(islice(remaining, size)), [])


def thread_count() -> int:
    """What `--threads` asked for, or else the usable cores, up to `OMP_NUM_THREADS`."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return _limit.get() or min(_usable_cores(), (asked.isdecimal() and int(asked)) or MOST_THREADS)


def physical_threads() -> int:
    """`thread_count`, without the threads that share a core."""
    from joblib import cpu_count

    return min(thread_count(), int(cpu_count(only_physical_cores=True)))


def affordable_threads() -> int:
    """`thread_count`, or fewer where address space is capped."""
    return int(max(1, min(thread_count(), memory.free_address_space() / ADDRESS_SPACE_PER_THREAD)))


@functools.cache
def _usable_cores() -> int:
    from joblib import cpu_count  # it knows of affinity masks and of containers' quotas

    return int(cpu_count())


@contextmanager
def thread_limit(count: int | None) -> Iterator[None]:
    """Use `count` threads inside this block. None changes nothing."""
    token = _limit.set(_limit.get() if count is None else whole_number("threads", count, 1, 1024))
    try:
        yield
    finally:
        _limit.reset(token)


class _NativePools:
    """The libraries' settings belong to the whole process, so the last holder to leave restores them."""

    def __init__(self) -> None:
        # The garbage collector may end an abandoned map, and so its hold, while this thread has the lock.
        self._lock = threading.RLock()
        self._holders = 0
        self._restore = ExitStack()
        self._blas: Any = None
        self._modules_seen = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            with self._lock:
                self._holders += 1
                self._hold_to_one_thread()
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()

    def _hold_to_one_thread(self) -> None:
        from threadpoolctl import ThreadpoolController

        if self._modules_seen != len(sys.modules):  # the search is slow, and only an import can add a library
            self._blas, self._modules_seen = ThreadpoolController().select(user_api="blas"), len(sys.modules)
        pools = [
            (each.get_num_threads, functools.partial(_set_blas_threads, each))
            for each in self._blas.lib_controllers
        ]
        if hasattr(cv2 := sys.modules.get("cv2"), "setNumThreads"):
            pools.append((cv2.getNumThreads, cv2.setNumThreads))  # type: ignore[union-attr]
        for get_threads, set_threads in pools:
            if (before := get_threads()) > 1:
                self._restore.callback(set_threads, before)
                set_threads(1)


def _set_blas_threads(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Recent threadpoolctl ignores all other threads until the one that set OpenBLAS's count lets go.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


class _TorchPool:
    """PyTorch keeps a count for each thread, so each holder restores its own, to what the first one found."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = self._found = 0

    @contextmanager
    def held(self, count: int) -> Iterator[None]:
        import torch

        with self._lock:
            own = torch.get_num_threads()  # asking also stops PyTorch from setting this thread up later
            self._found = self._found if self._holders else own
            self._holders += 1
            torch.set_num_threads(count)
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                torch.set_num_threads(self._found)


single_threaded_libraries = _NativePools().held
torch_threads = _TorchPool().held


def map_in_threads(
    function: Callable[[T], Result], values: Iterable[T], most: int = 1024
) -> Iterator[Result]:
    """Like `map`, on `thread_count` threads or `most`, in order, and reading `values` only a little ahead.

    It reads less far ahead where results are large. A lone value keeps all threads for its own work.
    """
    threads, values = min(affordable_threads(), most), iter(values)
    with single_threaded_libraries():
        firsts = list(islice(values, min(threads, 2)))
        values = chain(firsts, values)
        if len(firsts) < 2:
            yield from map(function, values)
            return
        pending: deque[Future[Result]] = deque()
        abandoned, ahead, largest = threading.Event(), threads, 1
        pool = ThreadPoolExecutor(threads, initializer=_start_worker, initargs=(abandoned,))
        try:
            for value in values:
                pending.append(pool.submit(function, value))
                while len(pending) > ahead:
                    largest = max(largest, _array_bytes(pending[0].result()))
                    ahead = min(2 * threads, memory.budget_bytes() // (2 * largest))
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def _start_worker(abandoned: threading.Event) -> None:
    _limit.set(1)  # no pool within a pool
    memory.abandoned.set(abandoned)


def _array_bytes(result: object) -> int:
    if is_dataclass(result):
        result = vars(result)
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return sum(map(_array_bytes, result))
    return int(getattr(result, "nbytes", 0))
