"""Files of JSON records that only grow, so that a killed process spoils no record but its last."""

import json
from collections.abc import Iterator
from typing import Any, BinaryIO, TypeVar

import msgspec
import numpy as np

Record = TypeVar("Record")


def encode(record: object) -> bytes:
    """A record starts with its line break, so that it never joins a torn one."""
    # The standard encoder, unlike msgspec's, takes file names that are not valid Unicode.
    return b"\n" + json.dumps(msgspec.to_builtins(record, enc_hook=_plain), separators=(",", ":")).encode()


def decode(line: bytes, kind: type[Record]) -> Record:
    return msgspec.convert(json.loads(line), kind, dec_hook=lambda _, stored: np.array(*stored))


def read_all(file: BinaryIO, kind: type[Record]) -> Iterator[tuple[int, Record]]:
    """Yield each whole record with its offset."""
    offset = file.seek(0)
    for line in file:
        try:
            record = decode(line, kind)
        except (ValueError, msgspec.ValidationError):
            pass  # torn or damaged, so its work is done again
        else:
            yield offset, record
        offset += len(line)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else [value.tolist(), value.dtype.str]
