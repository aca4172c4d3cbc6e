"""Writes a page from a template, and finds it a name that harms no other file."""

import os
import re
from functools import cache
from itertools import count
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from handful.runtime.files import replacing

_HEAD_BYTES = 400
_BETWEEN_WORDS = re.compile(r"(?<=[_/])|(?<=[a-z])(?=[A-Z])")


def write_page(template_name: str, path: Path, /, **context: object) -> None:
    """Render a file of `templates/` that extends base.html. Everything in `context` is escaped."""
    page = _environment().get_template(template_name).render(context, signature=_signature(template_name))
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="backslashreplace")


def page_beside(template_name: str, file: Path, ending: str = "") -> Path:
    """The place for a page that goes with `file`: NAME.html or, if that is taken, NAME-2.html and so on.

    The user did not name the page, so it may replace only an earlier one from the same template.
    """
    # In birds.v2 or run-0.1, what follows the dot is part of the name.
    name = file.stem if file.suffix[1:].isalpha() else file.name
    numbers = (f"-{number}" if number > 1 else "" for number in count(1))
    places = (file.parent / f"{name}{ending}{number}.html" for number in numbers)
    return next(
        place
        for place in places
        if place.name.casefold() != file.name.casefold() and _is_free(place, template_name)
    )


def _is_free(path: Path, template_name: str) -> bool:
    if not os.path.lexists(path):
        return True
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    mark = f'<meta name="generator" content="{_signature(template_name)}">'
    with path.open("rb") as page:
        return mark.encode() in page.read(_HEAD_BYTES)


def _signature(template_name: str) -> str:
    return f"handful {Path(template_name).stem}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("handful.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda fraction, digits=0: f"{fraction:.{digits}%}"
    environment.filters["counted"] = lambda number, noun, plural=None: (
        f"{number:,} {noun if number == 1 else plural or noun + 's'}"
    )
    environment.filters["words"] = _BETWEEN_WORDS.split
    return environment
