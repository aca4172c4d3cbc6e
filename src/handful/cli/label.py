"""`handful label`."""

from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.console import tell
from handful.cli.recipe_options import takes_recipe
from handful.model.recipe import Recipe


@takes_recipe
def label(
    pool: Annotated[
        list[str], typer.Argument(metavar="POOL...", help="Folders, images, archives or tables of images.")
    ],
    recipe: Recipe,
    labels: Annotated[
        Path, typer.Option(metavar="FILE", help="The .csv or .xlsx table that keeps your labels.")
    ] = Path("handful-labels.csv"),
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="MODEL", help="The model to save. Default: beside the labels."
        ),
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")] = 0,
    browser: Annotated[
        bool, typer.Option("--browser/--no-browser", help="Open the page, or only print its address.")
    ] = True,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
) -> None:
    """Label images on a page in your browser, with a model that learns as you go, and get their counts."""
    import threading
    import webbrowser

    from handful.app.files import Files
    from handful.app.server import listening, serve
    from handful.app.workspace import open_workspace
    from handful.datasets.columns import ColumnNames
    from handful.features.machine import Machine

    files, machine = Files.beside(labels, output), Machine.of(device, backbone, cache)
    columns = ColumnNames(label_column, group_column)

    def announce(address: str) -> None:
        print(address, flush=True)
        tell(f"Open that address to label. Every label is kept at once, for {labels}. Ctrl-C stops the page.")
        if browser:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    with listening(port) as socket, open_workspace(pool, files, columns, recipe, machine) as workspace:
        for note in workspace.notes:
            tell(note)
        serve(workspace, socket, announce)
    tell("Stopped. The same command continues where you left off.")
