"""Saves a model where the user asked for it."""

from pathlib import Path

from handful.errors import InputError
from handful.model import Model
from handful.model.storage import encode_model
from handful.outputs.guard import check_output
from handful.runtime.files import replacing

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
    with replacing(path) as scratch:
        scratch.write_bytes(contents)
