"""`handful suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from handful.cli import options
from handful.cli.console import tell, tell_unreadable
from handful.cli.predict import open_model
from handful.cli.recipe_options import takes_recipe
from handful.model.recipe import Recipe


@takes_recipe
def suggest(
    pool: Annotated[
        list[str],
        typer.Argument(
            metavar="POOL...", help="Images, folders or archives; a table's labelled rows are skipped."
        ),
    ],
    *,
    model_file: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Ask about what this model is unsure of.")
    ] = None,
    count: Annotated[int, typer.Option("-n", metavar="N", help="How many images to suggest.")] = 20,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.csv|FILE.xlsx", help="Default: suggestions.csv."),
    ] = None,
    random: Annotated[
        bool, typer.Option("--random", help="Draw them all at random, as an audit for handful count.")
    ] = False,
    recipe: Recipe,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    backbone: options.Backbone = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
) -> None:
    """Pick the images most worth labelling, as a table to fill in and a page of thumbnails."""
    from handful.analysis.suggestions import propose
    from handful.datasets.columns import ColumnNames
    from handful.features.machine import Machine
    from handful.report.suggestions import check_new_table, unused_table, write_proposal

    table = output or unused_table()
    check_new_table(table)
    model, machine = None, Machine.of(device, backbone, cache)
    if model_file is not None:
        model, machine = open_model(model_file, None if backbone is None else Path(backbone), device, cache)
    columns = ColumnNames(label_column, group_column)
    proposal = propose(pool, model, count, recipe, machine, columns, random=random)
    page = write_proposal(proposal, table)

    tell_unreadable(proposal.unreadable)
    for note in proposal.notes:
        tell(note)
    print(f"Wrote {table}. Images to label: {len(proposal.items):,}, shown in {page}.")
    use = "`handful count` as its --audit" if random else "`handful fit` with any earlier data"
    print(f"Fill in the label column, then give the table to {use}.")
