"""The one rule for outputs: a file that is not, byte for byte, what handful wrote is never destroyed.

The proof is always a SHA-256. A model or a page carries its own. A table or an NPZ file, which must stay
plain, has a receipt: a hidden file beside it.
"""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from handful.runtime.files import (
    errors_naming,
    file_digest,
    first_unused,
    hidden_beside,
    numbered,
    scratch_beside,
    settle,
    shortened,
)

Proof = Callable[[Path], bool]  # whether a readable file is as handful wrote it


@contextmanager
def publishing(path: Path, proof: Proof) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block has succeeded.

    A file that is in the way and fails `proof` is first renamed, with a warning. It is judged only then,
    since someone may have edited it while the block ran.
    """
    with scratch_beside(path) as scratch:
        if path.is_file():
            scratch.touch(0o600)  # it may be private, and `settle` passes on its permissions only at the end
        yield scratch
        settle(scratch, like=path)
        try:
            _put_in_place(scratch, path, proof)
        except PermissionError as error:  # what Windows raises for a file that is open in Excel
            advice = f"{error.strerror}; close the file if another program has it open"
            raise PermissionError(error.errno, advice, str(path)) from error


def _put_in_place(new: Path, path: Path, proof: Proof) -> None:
    if not os.path.lexists(path) or is_untouched(path, lambda old: proof(old) or _adds_nothing(old, new)):
        new.replace(path)
        return
    kept = first_unused(numbered(path.parent, f"{shortened(path.stem)}.kept", path.suffix))
    path.rename(kept)
    try:
        new.replace(path)
    finally:
        warnings.warn(f"The earlier {path} may hold your own work, so it is kept as {kept}.", stacklevel=1)


@contextmanager
def publishing_with_receipt(path: Path) -> Iterator[Path]:
    """`publishing` for a file that cannot carry its own checksum."""
    receipt = receipt_of(path)
    with errors_naming(path, receipt), scratch_beside(receipt) as new_receipt:
        with publishing(path, matches_receipt) as scratch:
            yield scratch
            new_receipt.write_bytes(file_digest(scratch).encode())
        new_receipt.replace(receipt)


def is_untouched(path: Path, proof: Proof) -> bool:
    """Whether `path` is a file that passes `proof`. One that cannot be read does not."""
    try:
        return path.is_file() and proof(path)
    except OSError:
        return False


def matches_receipt(path: Path) -> bool:
    receipt = receipt_of(path)
    return receipt.is_file() and receipt.read_bytes() == file_digest(path).encode()


def withdraw(path: Path) -> None:
    """Remove a file along with its receipt, if it is as handful wrote it."""
    if is_untouched(path, matches_receipt):
        path.unlink()
    receipt_of(path).unlink(missing_ok=True)


def receipt_of(path: Path) -> Path:
    return hidden_beside(path, "sha256")


def _adds_nothing(old: Path, new: Path) -> bool:
    size = old.stat().st_size
    return size == 0 or (size == new.stat().st_size and file_digest(old) == file_digest(new))
