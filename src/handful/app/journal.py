"""Every action, in a SQLite file that only grows. The labels are what the actions add up to."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from handful.datasets import Origin
from handful.errors import HandfulError, InputError
from handful.outputs import records

NO_LABEL, SKIPPED, JUNK = -1, -2, -3  # classes are numbered from 0

# The exclusive lock lasts until the process ends, however it ends.
_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS actions (number INTEGER PRIMARY KEY, action BLOB NOT NULL);
    COMMIT;
"""


class Answer(msgspec.Struct, frozen=True, array_like=True):
    label: int  # a class's number, SKIPPED or JUNK
    origin: Origin | None  # None for a label from a folder or table that does not say
    blind: bool  # no guess was in sight
    checked: bool = False  # it was given at a second look, so it is not doubted again


class Cells(msgspec.Struct, frozen=True, array_like=True):
    """What a user's table says of an image, beside its label."""

    group: str | None = None
    columns: dict[str, str] = {}


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """Images go by their keys. None takes an answer or a class away."""

    text: str = ""  # for the user; an action without is bookkeeping, and cannot be undone
    answers: dict[str, Answer | None] = {}
    classes: list[tuple[int, str | None]] = []
    cells: dict[str, Cells] = {}
    settled: dict[str, bool] = {}  # whether each source's own labels have been taken or declined
    undoes: int | None = None


class Journal:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path

    def __iter__(self) -> Iterator[tuple[int, Action]]:
        try:
            for number, stored in self._connection.execute("SELECT * FROM actions ORDER BY number"):
                yield number, records.decode(stored, Action)
        except (sqlite3.Error, ValueError) as error:
            raise _damaged(self._path, error) from error

    def append(self, action: Action) -> int:
        """Returns the action's number once it is on the disk."""
        try:
            added = self._connection.execute("INSERT INTO actions VALUES (NULL, ?)", [records.encode(action)])
        except sqlite3.Error as error:
            raise HandfulError(
                f"That was not kept, since {self._path} cannot be written ({error}). "
                "See that its disk is there and has room, then try again."
            ) from error
        assert added.lastrowid is not None
        return added.lastrowid


@contextmanager
def open_journal(path: Path) -> Iterator[Journal]:
    """One that holds no action is removed again, so that a run without a label leaves nothing behind."""
    try:
        connection = sqlite3.connect(path, timeout=0.5, isolation_level=None, check_same_thread=False)
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be opened ({error}). Choose another --labels.") from error
    with closing(connection):
        try:
            connection.executescript(_SETUP)
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise _damaged(path, error) from error
            raise InputError(
                "Another `handful label` is at work on these labels. Use its page, stop it with Ctrl-C, "
                "or choose another --labels."
            ) from error
        try:
            yield Journal(connection, path)
        finally:
            with suppress(sqlite3.Error, OSError):  # whatever is wrong with it has been said by now
                if not connection.execute("SELECT 1 FROM actions LIMIT 1").fetchone():
                    connection.close()
                    path.unlink()


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path}, the record of your labelling, cannot be used ({error}). "
        "Move it away, and the page starts from the table of labels beside it."
    )
