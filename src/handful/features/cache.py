"""Keeps computed features between runs, in one SQLite file that several runs may share."""

import hashlib
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from handful.runtime.files import cache_folder

T = TypeVar("T")

# Only this file and SQLite's companions to it are ever written or deleted: the folder may be the user's.
FILE_NAME = "handful-feature-cache-v1.sqlite"
DIGEST_BYTES = 16
MAX_BYTES = 2_000_000_000
LOCK_WAIT_SECONDS = 2.0
DISK_RESERVE_BYTES = 250_000_000

# Checksums stand in for syncing: what a power cut garbles is a miss.
_SETUP = """
    PRAGMA page_size = 8192;
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = 16000000;
    PRAGMA secure_delete = OFF;
    PRAGMA cell_size_check = ON;
    CREATE TABLE IF NOT EXISTS entries (age_rank INTEGER PRIMARY KEY, key BLOB UNIQUE, value BLOB);
"""
_BUSY = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL}
_UNAVAILABLE = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_TOOBIG}
_CHECKSUM_BYTES = 4
_DECODER = msgspec.msgpack.Decoder(dict[str, tuple[str, tuple[int, ...], bytearray]])


def digest_of(image: np.ndarray) -> bytes:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:DIGEST_BYTES]


class FeatureCache:
    """Named arrays under a key. Safe across threads; trouble with the file only ever makes a miss.

    Parameters
    ----------
    folder : path, optional
        By default `HANDFUL_CACHE`, or else the platform's cache folder.
    max_bytes : int
        Past this size, the entries that were written first are dropped.
    """

    def __init__(self, folder: Path | None = None, max_bytes: int = MAX_BYTES) -> None:
        self._connection: sqlite3.Connection | None = None
        self._given_folder = folder
        self.folder = cache_folder(folder or os.environ.get("HANDFUL_CACHE"), "features")
        self.max_bytes = max_bytes
        self._path = self.folder / FILE_NAME
        self._lock = threading.Lock()
        self._opened_file: os.stat_result | None = None
        self._waits_for_locks = True

    def get(self, key: str) -> dict[str, NDArray[Any]] | None:
        """Return the arrays stored under `key`, in the order they were given, or None."""
        name = key.encode(errors="surrogatepass")
        query = "SELECT CAST(value AS BLOB) FROM entries WHERE key = ?"
        row = self._attempt(lambda connection: connection.execute(query, (name,)).fetchone())
        if not row or not row[0]:
            return None
        checksum, payload = row[0][:_CHECKSUM_BYTES], memoryview(row[0])[_CHECKSUM_BYTES:]
        if checksum != _checksum(name, payload):
            return None
        arrays = {
            label: np.frombuffer(data, dtype).reshape(shape)
            for label, (dtype, shape, data) in _DECODER.decode(payload).items()
        }
        return arrays if all_finite(arrays) else None  # Release 0.1.0 stored such values in the same file.

    def put(self, key: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Store numeric `arrays` under `key`, if they are finite and the disk allows."""
        if any(array.dtype.kind not in "biufc" for array in arrays.values()):
            raise TypeError("The feature cache holds only numeric arrays.")
        name = key.encode(errors="surrogatepass")
        payload = msgspec.msgpack.encode(
            {label: (array.dtype.str, array.shape, array.tobytes()) for label, array in arrays.items()}
        )
        if len(payload) < self.max_bytes and all_finite(arrays):
            value = _checksum(name, payload) + payload
            self._attempt(lambda connection: self._insert(connection, name, value))

    def close(self) -> None:
        """Let go of the file. The next use opens it again."""
        with self._lock:
            self._disconnect()

    def __del__(self) -> None:
        self._disconnect()

    def __reduce__(self) -> tuple[type["FeatureCache"], tuple[Path | None, int]]:
        """A copy sent to another machine uses that machine's own folder, unless one was named."""
        return type(self), (self._given_folder, self.max_bytes)

    def _insert(self, connection: sqlite3.Connection, name: bytes, value: bytes) -> None:
        disk = shutil.disk_usage(self.folder)
        if disk.free < min(DISK_RESERVE_BYTES, disk.total // 20):
            return  # The run's own output needs the last of the disk.
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.execute("INSERT OR REPLACE INTO entries (key, value) VALUES (?, ?)", (name, value))
            found = connection.execute("SELECT value = ? FROM entries WHERE key = ?", (value, name))
            if found.fetchall() != [(1,)]:
                raise sqlite3.DatabaseError("The index is damaged in a way that SQLite does not notice.")
            drop_oldest = "DELETE FROM entries WHERE age_rank = (SELECT min(age_rank) FROM entries)"
            while _used_bytes(connection) > self.max_bytes and connection.execute(drop_oldest).rowcount:
                pass
        self._waits_for_locks = True

    def _attempt(self, operation: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `operation`, waiting out another run's write and rebuilding a damaged file; None on failure."""
        with self._lock:
            deadline, rebuilt = time.monotonic() + LOCK_WAIT_SECONDS, False
            while True:
                try:
                    return operation(self._connection or self._connect())
                except (OSError, MemoryError):
                    self._disconnect()
                    return None
                except (sqlite3.Error, UnicodeDecodeError) as error:  # a garbled schema garbles the message
                    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in _BUSY:
                    if not self._waits_for_locks or time.monotonic() > deadline:
                        self._waits_for_locks = False  # A suspended run must not delay every image.
                        return None
                    time.sleep(0.001)
                elif code in _UNAVAILABLE or rebuilt:
                    return None
                else:
                    self._discard_file()
                    rebuilt = True

    def _connect(self) -> sqlite3.Connection:
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self._path.touch(0o600, exist_ok=False)  # Features can show the image, so they are private.
        self._opened_file = self._path.stat()
        connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript(_SETUP)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _discard_file(self) -> None:
        """Delete the damaged file, unless it is write-protected or another run has already replaced it."""
        self._disconnect()
        with suppress(OSError):
            unreplaced = self._opened_file and os.path.samestat(self._opened_file, self._path.stat())
            if unreplaced and os.access(self._path, os.W_OK):
                for suffix in ("-wal", "-shm", ""):
                    self._path.with_name(FILE_NAME + suffix).unlink(missing_ok=True)


def all_finite(arrays: Mapping[str, NDArray[Any]]) -> bool:
    return all(np.isfinite(array).all() for array in arrays.values())


def _checksum(name: bytes, payload: bytes | memoryview) -> bytes:
    """Covers the key too, so that a damaged index cannot hand out another image's features."""
    return zlib.crc32(payload, zlib.crc32(name)).to_bytes(_CHECKSUM_BYTES)


def _used_bytes(connection: sqlite3.Connection) -> int:
    pages, free_pages, page_bytes = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free_pages) * page_bytes)
