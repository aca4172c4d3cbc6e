"""Spreads work that holds the interpreter's lock over processes of this machine."""

import os
import pickle
import shutil
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from handful.runtime.threads import affordable_threads

T = TypeVar("T")
Result = TypeVar("Result")


@contextmanager
def in_processes(
    function: Callable[[T], Result], values: Iterable[T]
) -> Iterator[Iterator[Callable[[], Result]]]:
    """For each value, in order, a call that waits for its result. Make each once, within the block.

    Results come through private files, since a pipe would want the lock again for every 64 kB. The caller's
    script is not run again, so it needs no `__main__` guard.
    """
    from joblib.externals.loky import ProcessPoolExecutor

    workers = affordable_threads()

    def fetchers() -> Iterator[Callable[[], Result]]:
        pending: deque[Callable[[], Result]] = deque()
        for number, value in enumerate(values):
            path = Path(folder, str(number))
            pending.append(partial(_fetched, pool.submit(_stored, function, value, path), path))
            if len(pending) > workers:
                yield pending.popleft()
        yield from pending

    with tempfile.TemporaryDirectory(prefix="handful-") as folder:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        pool = ProcessPoolExecutor(workers, initializer=_end_with_parent, initargs=(folder,), env=one_thread)
        try:
            yield fetchers()
        finally:
            pool.shutdown(kill_workers=True)


def _end_with_parent(folder: str) -> None:
    """A parent that is killed clears nothing away, and its workers would wait for it for ever."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _stored(function: Callable[[Any], Any], value: Any, path: Path) -> None:
    result = function(value)
    with path.open("wb") as file:
        pickle.dump(result, file, protocol=5)


def _fetched(future: Any, path: Path) -> Any:
    future.result()
    with path.open("rb") as file:
        result = pickle.load(file)
    path.unlink()
    return result
