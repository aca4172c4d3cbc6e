"""The model file: safetensors, with a versioned JSON description and a SHA-256 in its metadata."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from handful.errors import InputError
from handful.model import Model
from handful.model.migrations import migrate

FORMAT = 2
KEY = "handful"  # the only one, since safetensors writes several in no fixed order


class Version(msgspec.Struct):
    format: int


class Envelope(Version):
    sha256: str
    model: msgspec.Raw  # the model's fields, with each array replaced by its tensor's name


def encode_model(model: Model) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(value, order="C")  # safetensors would scramble any other order
        return name

    return pack(msgspec.json.encode(model, enc_hook=set_aside), arrays)


def pack(description: bytes, arrays: dict[str, np.ndarray]) -> bytes:
    envelope = Envelope(FORMAT, _checksum(description, arrays), msgspec.Raw(description))
    return save(arrays, {KEY: msgspec.json.encode(envelope).decode()})


def load_model(path: Path) -> Model:
    return read_model(path)[0]


def read_model(path: Path) -> tuple[Model, int]:
    """The model, and the format that it was saved in."""
    damaged = f"{path} is damaged or is not a handful model"
    try:
        path.open("rb").close()  # for the system's own word on a missing file or a folder
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(KEY, "")
            version = msgspec.json.decode(text, type=Version).format
            if version > FORMAT:
                raise InputError(
                    f"{path} is in model format {version}, and this release reads up to {FORMAT}. "
                    "Upgrade handful."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        envelope = msgspec.json.decode(text, type=Envelope)
        if envelope.sha256 != _checksum(bytes(envelope.model), arrays):
            raise InputError(f"{damaged}: its checksum does not match. Copy it again, or fit again.")
        description = migrate(msgspec.json.decode(envelope.model), version, FORMAT)
        return msgspec.convert(description, Model, dec_hook=lambda kind, name: arrays[name]), version
    except OSError as error:
        raise InputError(f"The model {path} cannot be read: {error.strerror or error}.") from error
    except (
        SafetensorError,
        msgspec.MsgspecError,
        KeyError,
        ZeroDivisionError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InputError(f"{damaged}. Copy it again, or fit again.") from error


def _checksum(description: bytes, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(description)
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.reshape(-1).data)
    return digest.hexdigest()
