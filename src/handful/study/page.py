"""A study's results as one self-contained page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from handful.report import page
from handful.study import figures
from handful.study.results import Outcome
from handful.study.summary import Cell


def write_page(
    path: Path, title: str, summaries: Sequence[tuple[Outcome, list[Cell]]], notes: list[str]
) -> None:
    context = {"title": title, "summaries": summaries, "notes": notes}
    page.write_page("study.html", path, **context, figures=figures, picture=_as_data_url)


def _as_data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=144)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
