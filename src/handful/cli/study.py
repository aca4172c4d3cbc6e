"""`handful study`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handful.cli import options

if TYPE_CHECKING:
    from handful.study.results import Outcome
    from handful.study.summary import Cell


def study(
    plan: Annotated[
        str, typer.Argument(metavar="PRESET|PLAN.toml", help="potapov, yang-sun, or a plan of your own.")
    ],
    data: Annotated[Path, typer.Option(help="The images, or a folder of the data sets that the plan names.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the results. Name it again to resume.")
    ],
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="The first seed.")] = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    cache: options.Cache = True,
    scheduler: options.Scheduler = None,
) -> None:
    """Compare recipes over training sizes, settings and seeds, or repeat a paper's experiments."""
    from handful.study.plan import read_plan

    checked = read_plan(plan)

    from handful.features.machine import Machine
    from handful.runtime.devices import resolve_device
    from handful.study.runner import Study

    running = Study(checked, output, seed, Machine.of(resolve_device(device), None, cache), scheduler)
    summaries = running.run(data)
    for note in running.notes:
        typer.echo(note, err=True)
    for outcome, cells in summaries:
        _print_errors(outcome, cells)
    typer.echo(f"Wrote {output / 'index.html'}, with summary.csv and runs.csv beside it.")


def _print_errors(outcome: "Outcome", cells: "list[Cell]") -> None:
    sizes = dict.fromkeys(f"{outcome.size_as_planned(cell.size):,}" for cell in cells)
    rows = {"": list(sizes)}
    for cell in cells:
        rows.setdefault(cell.method, []).append(f"{100 * cell.error.mean:.1f}" if cell.error else "failed")
    width = max(map(len, rows))
    typer.echo(f"{outcome.experiment.name} (test error in %, by {outcome.size_unit})")
    for method, texts in rows.items():
        typer.echo(f"  {method:{width}}" + "".join(f"{text:>8}" for text in texts))
    typer.echo()
