"""A study's results as one self-contained page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from handful.output import replacing
from handful.study import figures
from handful.study.results import Outcome
from handful.study.summary import Cell


def write_page(
    path: Path, title: str, summaries: Sequence[tuple[Outcome, list[Cell]]], notes: list[str]
) -> None:
    environment = Environment(
        loader=PackageLoader("handful.study"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["picture"] = _as_data_url
    page = environment.get_template("study.html").render(
        title=title, summaries=summaries, notes=notes, figures=figures
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def _as_data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=144)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
