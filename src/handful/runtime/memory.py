"""One budget of bytes that all threads share, so that more cores never mean more large images at once.

Work runs in `within_budget`, and calls `claim` as soon as it knows what it needs. If there is no room, the
work is unwound, and starts again once there is. Nothing waits while it holds a lock or memory.
"""

import ctypes
import errno
import functools
import math
import mmap
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from handful.errors import HandfulError, InputError, UnreadableImageError

Result = TypeVar("Result")

BUDGET_BYTES = 1_400_000_000
CAP_SHARE = 0.45  # of a cap on memory; the rest is for the libraries, the features and the head
LEAST_FREE_BYTES = 2**26  # with less than this left, any library may fail for want of memory
LARGE_SHARE_BYTES = 10**8
HEAP_BLOCK_BYTES = 2**23
_M_MMAP_THRESHOLD = -3
_CONTAINER_CAPS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
LIBRARY_TOO_LARGE = (
    "There is not enough memory to load a library. Raise the cap on address space (ulimit -v): "
    "PyTorch, which trains autoencoders and prepares a backbone at its first use, reserves about 4 GB."
)

# Set once nobody wants this thread's results any more, so that Ctrl-C does not wait for a queue of images.
abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


class NotEnoughMemoryError(HandfulError, MemoryError):
    """A piece of work does not fit in memory, even with nothing else at work."""


def budget_bytes() -> int:
    """`HANDFUL_MEMORY`, in megabytes, or else the default, which is less under a tight cap."""
    if not (asked := os.environ.get("HANDFUL_MEMORY", "").strip()):
        return int(min(BUDGET_BYTES, CAP_SHARE * min(_container_cap(), _address_cap())))
    if not asked.isdecimal():
        raise InputError(f"HANDFUL_MEMORY is {asked!r}; set it to a whole number of megabytes, such as 4000.")
    return int(asked) * 10**6


def free_address_space() -> float:
    """What `ulimit -v` still allows. Memory that is reserved but never touched counts against it too."""
    if (cap := _address_cap()) == math.inf:
        return cap
    return cap - int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE


def _address_cap() -> float:
    if sys.platform != "linux":
        return math.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if cap == resource.RLIM_INFINITY else cap


@functools.cache
def _container_cap() -> float:
    caps = [Path(name).read_text().strip() for name in _CONTAINER_CAPS if os.access(name, os.R_OK)]
    return min((int(cap) for cap in caps if cap.isdecimal()), default=math.inf)


@dataclass(eq=False)
class _Share:
    limit: int  # the whole budget
    size: int = 0
    alone: bool = False
    capped: bool = False  # it may not pass the limit even when nothing else is at work


class _NoRoom(BaseException):
    """Not an Exception, so that it passes the handlers that explain a decoder's failures."""

    def __init__(self, size: int) -> None:
        self.size = size


class _Ledger:
    """First come, first served. A share larger than the budget is given when no other holds any bytes."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: set[_Share] = set()
        self._waiting: deque[_Share] = deque()

    @contextmanager
    def held(self, share: _Share) -> Iterator[None]:
        try:
            with self._changed:
                self._waiting.append(share)
                try:
                    self._changed.wait_for(
                        lambda: self._waiting[0] is share and self._fits(share, share.size)
                    )
                    self._held.add(share)
                finally:
                    self._waiting.remove(share)
                    self._changed.notify_all()
            yield
        finally:
            if share.size > LARGE_SHARE_BYTES:
                _return_freed_memory()
            with self._changed:
                self._held.discard(share)
                self._changed.notify_all()

    def grow(self, share: _Share, size: int) -> None:
        with self._changed:
            if not self._fits(share, size):
                raise _NoRoom(size)
            share.size = size

    def _fits(self, share: _Share, size: int) -> bool:
        others = self._held - {share}
        if others and (share.alone or any(other.alone for other in others)):
            return False
        taken = sum(other.size for other in others)
        return not (taken or share.capped) or taken + size <= share.limit


def _return_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread alone, so each would come to hold a large image."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
        # That spares the top of a thread's heap, so large blocks are kept off the heaps from now on.
        libc.mallopt(_M_MMAP_THRESHOLD, HEAP_BLOCK_BYTES)


_ledger = _Ledger()
_share: ContextVar[_Share | None] = ContextVar("share", default=None)


def claim(size: int) -> None:
    """Say that the work in hand needs up to `size` bytes in all. It does nothing outside `within_budget`."""
    if (share := _share.get()) and size > share.size:
        _ledger.grow(share, size)


def within_budget(work: Callable[[], Result], subject: str) -> Result:
    """Run `work`, which must be safe to repeat. If memory runs out, try it alone, then name `subject`."""
    if _share.get():
        return work()
    share = _Share(budget_bytes())
    while True:
        with _ledger.held(share):
            if (stop := abandoned.get()) and stop.is_set():
                raise CancelledError
            token = _share.set(share)
            try:
                return work()
            except _NoRoom as wanted:
                share = _Share(share.limit, wanted.size)
            except Exception as error:
                if not _may_be_shortage(error):
                    raise
                if not share.alone:
                    share = _Share(share.limit, share.size, alone=True)
                elif is_library_too_large(error):
                    raise NotEnoughMemoryError(LIBRARY_TOO_LARGE) from error
                elif isinstance(_root_cause(error), MemoryError) or not _can_allocate(share.size):
                    raise _not_enough(subject, share.size) from error
                else:
                    raise
            finally:
                _share.reset(token)


def unless_larger(work: Callable[[], Result], size: int) -> Result | None:
    """Run `work`, or give None as soon as it claims more than `size` bytes."""
    token = _share.set(_Share(size, capped=True))
    try:
        return work()
    except _NoRoom:
        return None
    finally:
        _share.reset(token)


def is_library_too_large(error: Exception) -> bool:
    """The loader has the same words for a disk that forbids programs, so there must also be a cap."""
    return "failed to map segment" in str(_root_cause(error)) and _address_cap() < math.inf


def _may_be_shortage(error: Exception) -> bool:
    """Libraries seldom say so: libjpeg reports a broken stream, and a decoder may fail to be imported."""
    if isinstance(error, HandfulError) and not isinstance(error, UnreadableImageError):
        return False
    cause = _root_cause(error)
    if isinstance(cause, OSError):
        return cause.errno in (None, errno.ENOMEM)
    return not isinstance(cause, HandfulError)


def _root_cause(error: BaseException) -> BaseException:
    return _root_cause(error.__cause__) if error.__cause__ else error


def _can_allocate(size: int) -> bool:
    try:
        mmap.mmap(-1, max(size, LEAST_FREE_BYTES)).close()
    except OSError:
        return False
    return True


def _not_enough(subject: str, size: int) -> NotEnoughMemoryError:
    need = f", which takes up to {size / 10**6:,.0f} MB" if size > LEAST_FREE_BYTES else ""
    return NotEnoughMemoryError(
        f"There is not enough memory for {subject}{need}, even with nothing else at work. "
        "Allow more memory, or use smaller images."
    )
