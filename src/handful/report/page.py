"""Writes a page from a template, and finds it a name that harms no other file."""

import hashlib
import os
import re
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from handful.runtime.files import numbered
from handful.runtime.ownership import is_untouched, publishing

_SEAL = re.compile(rb"\n<!-- handful (\S+) [0-9a-f]{64} -->\n\Z")
_BETWEEN_WORDS = re.compile(r"(?<=[_/])|(?<=[a-z])(?=[A-Z])")


def write_page(template_name: str, path: Path, /, **context: object) -> None:
    """Render a file of `templates/` that extends base.html. Everything in `context` is escaped."""
    page = _environment().get_template(template_name).render(context).encode(errors="backslashreplace")
    with publishing(path, _is_sealed) as scratch:
        scratch.write_bytes(_sealed(page, template_name.encode()))


def withdraw_page(template_name: str, path: Path) -> None:
    """Remove a page of that template, if no one has changed it."""
    if is_untouched(path, lambda page: _is_sealed(page, template_name)):
        path.unlink()


def page_beside(template_name: str, file: Path, ending: str = "") -> Path:
    """The place for a page that goes with `file`: NAME.html or, if that is taken, NAME-2.html and so on.

    The user did not name the page, so it may replace only an untouched one from the same template.
    """
    # In birds.v2 or run-0.1, what follows the dot is part of the name.
    name = file.stem if file.suffix[1:].isalpha() else file.name
    return next(
        place
        for place in numbered(file.parent, f"{name}{ending}", ".html")
        if place.name.casefold() != file.name.casefold()
        and (not os.path.lexists(place) or is_untouched(place, lambda page: _is_sealed(page, template_name)))
    )


def _sealed(page: bytes, template_name: bytes) -> bytes:
    """End the page with a checksum, by which a later run knows that no one has changed it."""
    start = b"%b\n<!-- handful %b " % (page, template_name)
    return b"%b%b -->\n" % (start, hashlib.sha256(start).hexdigest().encode())


def _is_sealed(path: Path, template_name: str | None = None) -> bool:
    contents = path.read_bytes()
    seal = _SEAL.search(contents)
    return seal is not None and contents == _sealed(
        contents[: seal.start()], template_name.encode() if template_name else seal[1]
    )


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
