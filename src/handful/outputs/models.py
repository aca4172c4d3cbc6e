"""Saves a model where the user asked for it."""

from pathlib import Path

from safetensors import safe_open

from handful.errors import InputError
from handful.model import Model
from handful.model.storage import KEY, encode_model, load_model
from handful.outputs.guard import check_output
from handful.runtime.ownership import publishing

_MODEL_START = b'{"__metadata__":{"handful":'


def check_model_output(path: Path) -> None:
    """A model may have any name, so it takes the place of nothing but another model."""
    check_output(path, inputs=())
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if not file.read(64)[8:].startswith(_MODEL_START):
                raise InputError(
                    f"{path} is not a model, and handful never overwrites that. Choose another name."
                )


def save_model(model: Model, path: Path) -> None:
    contents = encode_model(model)
    with publishing(path, _is_as_saved) as scratch:
        scratch.write_bytes(contents)


def _is_as_saved(path: Path) -> bool:
    """Loading verifies the checksum, which covers all but metadata that another tool has added."""
    try:
        load_model(path)
    except InputError:
        return False
    with safe_open(path, "numpy") as file:
        return list(file.metadata()) == [KEY]
