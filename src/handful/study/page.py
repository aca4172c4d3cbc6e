"""A study's results as one self-contained page."""

import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from handful.report import page
from handful.report.pictures import encoded_uri
from handful.study import figures
from handful.study.results import Outcome
from handful.study.summary import Cell


def write_page(
    path: Path, title: str, summaries: Sequence[tuple[Outcome, list[Cell]]], notes: list[str]
) -> None:
    context = {"title": title, "summaries": summaries, "notes": notes}
    page.write_page("study.html", path, **context, figures=figures, picture=_figure_uri)


def _figure_uri(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=144)
    return encoded_uri(picture.getvalue(), "png")
