"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from handful.runtime.threads import thread_limit

DATA = typer.Argument(
    metavar="DATA...", help="Class folders, label tables (CSV, xlsx, JSON), IDX or NPZ files."
)
Data = Annotated[list[str], DATA]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="The table's column of labels. Default: found by its name.")
]
GroupColumn = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The table's column that marks related images, such as a patient's id."
    ),
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file written by handful fit.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or another PyTorch device.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Backbone = Annotated[
    str | None, typer.Option(metavar="TIMM_NAME_OR_DIR", help="Another timm model, or a local copy of one.")
]
BackboneCopy = Annotated[
    Path | None,
    typer.Option(metavar="DIR", exists=True, file_okay=False, help="A local copy of the model's backbone."),
]
Pretrained = Annotated[
    bool, typer.Option("--pretrained/--no-pretrained", help="Use a pretrained backbone, or download nothing.")
]
Crop = Annotated[
    int | None, typer.Option(metavar="N", help="Cut each image to N x N pixels about its centre.")
]
Size = Annotated[int | None, typer.Option(metavar="N", help="The side at which the view sees each image.")]
Bands = Annotated[str | None, typer.Option(help='Bands to use: "4,3,2", "all", or "iq" for radar I and Q.')]
Cache = Annotated[
    bool, typer.Option("--cache/--no-cache", help="Keep features for later runs, and use those kept.")
]


def _limit_threads(context: typer.Context, count: int | None) -> int | None:
    context.with_resource(thread_limit(count))
    return count


# The limit holds from here to the command's end, so a command has only to list this option.
Threads = Annotated[
    int | None,
    typer.Option(
        metavar="N", callback=_limit_threads, help="Default: one for each core, up to OMP_NUM_THREADS."
    ),
]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same result.")]
