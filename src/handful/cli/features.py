"""`handful features`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.console import tell, tell_unreadable
from handful.errors import MissingPartError
from handful.features.registry import standalone_views
from handful.outputs.guard import check_output
from handful.runtime import progress
from handful.training.recipes import make_recipe


def features(
    data: options.Data,
    features: Annotated[
        str, typer.Option(metavar="NAME", help=f"The view: {', '.join(standalone_views())}.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.csv|FILE.npz", help="Where to write.")
    ],
    label_column: options.LabelColumn = None,
    backbone: options.Backbone = None,
    crop: options.Crop = None,
    size: options.Size = None,
    bands: options.Bands = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Write one view of each image, with its label if it has one."""
    recipe = make_recipe(features=features, backbone=backbone, crop=crop, size=size, bands=bands)

    from handful.datasets import collect
    from handful.features.machine import Machine
    from handful.outputs.features import Row, view_rows, write_features

    try:
        collection = collect(data, split="train", label_column=label_column)
    except MissingPartError:  # nothing is learned from the labels here, so test images will do
        collection = collect(data, split="test", label_column=label_column)
    check_output(output, inputs=collection.files, suffixes=(".csv", ".npz"))
    results = view_rows(collection, recipe, Machine.of(device, backbone, cache), scheduler)
    unreadable: list[tuple[str, str]] = []

    def rows() -> Iterator[Row]:
        tracked = progress.track(results, "Looking at the images", len(collection.items))
        for values, item, label in zip(tracked, collection.items, collection.labels, strict=True):
            if isinstance(values, str):
                unreadable.append((item.name, values))
            else:
                yield item.name, label or "", values

    write_features(output, features, rows())
    tell_unreadable(unreadable)
    for note in collection.notes:
        tell(note)
    print(f"Wrote the features of {len(collection.items) - len(unreadable):,} images to {output}.")
