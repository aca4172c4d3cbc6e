"""Writes a model as an ONNX file, once that has been seen to answer as `predict` does."""

from collections.abc import Sequence
from pathlib import Path

from handful.analysis.agreement import Agreement, compare
from handful.analysis.training_files import recall_files
from handful.errors import HandfulError, InputError
from handful.features.machine import Machine
from handful.images import Item
from handful.images.items import item_of
from handful.model import Model
from handful.model.export import exported
from handful.outputs.guard import check_output
from handful.runtime import progress
from handful.runtime.ownership import publishing_with_receipt

RECALLED_IMAGES = 40
GIVEN_IMAGES = 1000


def export_model(
    model: Model, path: Path, machine: Machine, images: Sequence[Item] | None = None
) -> Agreement:
    """Without `images` to check on, it takes some training images, if they are still where they were."""
    check_output(path, inputs=(), suffixes=(".onnx",))
    with progress.task("Exporting", None):
        graph = exported(model, machine).SerializeToString()
    if images is None:
        items = _spread([item_of(file, file) for file, _ in recall_files(model, machine)], RECALLED_IMAGES)
    else:
        items = _spread(images, GIVEN_IMAGES)
    agreement, passes = compare(graph, model, items, machine)
    if images is not None and agreement.images == agreement.made_up:
        raise InputError("None of the images to check on could be read. `handful predict` names the causes.")
    if not passes:
        raise HandfulError(
            f"{path} was not written, since the graph answers differently. {agreement.describe()} "
            "A model fitted with --float32 is less sensitive to rounding."
        )
    with publishing_with_receipt(path) as scratch:
        scratch.write_bytes(graph)
    return agreement


def _spread(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[len(items) * step // count] for step in range(count)]
