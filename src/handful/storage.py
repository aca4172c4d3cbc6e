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
from handful.output import check_output, replacing

FORMAT = 1
KEY = "handful"  # the only one, since safetensors writes several in no fixed order
_HEADER_START = b'{"__metadata__":{"handful":'


class Version(msgspec.Struct):
    format: int


class Envelope(Version):
    sha256: str
    model: msgspec.Raw  # the model's fields, with each array replaced by its tensor's name


def check_model_output(path: Path) -> None:
    """A model may have any name, so it takes the place of nothing but another model."""
    check_output(path, inputs=())
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.read(64)[8:].startswith(_HEADER_START):
                raise InputError(
                    f"{path} is not a model, and handful never overwrites that. Choose another name."
                )


def save_model(model: Model, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array{len(arrays)}"
        arrays[name] = np.asarray(value, order="C")  # safetensors would scramble any other order
        return name

    contents = pack(msgspec.json.encode(model, enc_hook=set_aside), arrays)
    with replacing(path) as scratch:
        scratch.write_bytes(contents)


def pack(description: bytes, arrays: dict[str, np.ndarray]) -> bytes:
    envelope = Envelope(FORMAT, _checksum(description, arrays), msgspec.Raw(description))
    return save(arrays, {KEY: msgspec.json.encode(envelope).decode()})


def load_model(path: Path) -> Model:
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
        if version != FORMAT or envelope.sha256 != _checksum(bytes(envelope.model), arrays):
            raise InputError(f"{damaged}: its checksum does not match. Copy it again, or fit again.")
        return msgspec.json.decode(envelope.model, type=Model, dec_hook=lambda kind, name: arrays[name])
    except OSError as error:
        raise InputError(f"The model {path} cannot be read: {error.strerror or error}.") from error
    except (
        SafetensorError,
        msgspec.MsgspecError,
        KeyError,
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
