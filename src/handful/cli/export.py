"""`handful export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.predict import open_model
from handful.outputs.guard import check_output


def export(
    model_file: options.ModelFile,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.onnx", help="The file to write.")],
    check: Annotated[
        list[str] | None,
        typer.Option(
            metavar="INPUT", help="Images to check the file on. Default: some of the training images."
        ),
    ] = None,
    backbone: options.BackboneCopy = None,
    threads: options.Threads = None,
    cache: options.Cache = True,
) -> None:
    """Write the whole model as one ONNX file, which runs without handful."""
    check_output(output, inputs=[model_file], suffixes=(".onnx",))

    from handful.datasets import iter_items
    from handful.exporting import export_model

    model, machine = open_model(model_file, backbone, "cpu", cache)
    agreement = export_model(model, output, machine, list(iter_items(check)) if check else None)
    print(agreement.describe())
    print(f"Classes, in the order of the probabilities: {json.dumps(model.classes, ensure_ascii=False)}")
    if model.catch:
        print("--catch moves the decision, so take the class from the output `label`, not the probabilities.")
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")
