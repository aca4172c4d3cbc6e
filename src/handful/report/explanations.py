"""Writes the folder of `handful explain`: an overlay for each image, and pages to leaf through."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from PIL import Image

from handful.analysis.explanations import Explanation
from handful.errors import InputError, UnreadableImageError
from handful.model import Model
from handful.report.overlays import overlay
from handful.report.page import withdraw_page, write_page
from handful.report.pictures import data_uri, reduced, thumbnail, whole_image
from handful.runtime.files import check_writable_folder, shortened
from handful.runtime.memory import claim, within_budget
from handful.runtime.ownership import is_untouched, matches_receipt, publishing_with_receipt, withdraw
from handful.runtime.threads import batched, map_in_threads

TEMPLATE = "explain.html"
PAGE_IMAGES = 40
SHOWN_SIDE = 900
SIMILAR_SIDE = 320
JPEG_SIDES = range(256, 65_500)  # its blocks would show in a small image, and it cannot hold a larger one


class Card(NamedTuple):
    number: int
    name: str
    explanation: Explanation
    plain: str = ""
    glowing: str = ""
    link: str = ""


def check_folder(folder: Path, inputs: Iterable[str]) -> None:
    problem = f"The overlays cannot be written to {folder}"
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{problem}: it is a file. Give a folder's name.")
    for source in map(Path, inputs):
        if source.is_dir() and (
            folder.resolve().is_relative_to(source.resolve())
            or source.resolve().is_relative_to(folder.resolve() / "overlays")
        ):
            raise InputError(f"{problem}: they would be taken for images of {source}. Choose another folder.")
    check_writable_folder(folder if folder.is_dir() else folder.parent, problem)


def write_explanations(folder: Path, title: str, model: Model, explanations: Iterable[Explanation]) -> Path:
    """Gives the first page. Only two pages of images are held at a time."""
    cards = map_in_threads(lambda pair: _card(*pair, model, folder), enumerate(explanations, 1))
    pages: Iterator[list[Card]] = chain(batched(cards, PAGE_IMAGES), [[]])
    similar = cache(lambda item: thumbnail(item, model.preparation, SIMILAR_SIDE))
    keys: dict[str, str] = {}  # each training image's class in the style sheet
    written: set[Path] = set()
    for number, (page, following) in enumerate(pairwise(pages), 1):
        folder.mkdir(exist_ok=True)
        write_page(
            TEMPLATE,
            folder / _page_name(number),
            title=title,
            model=model,
            cards=page,
            similar=similar,
            key=lambda item: keys.setdefault(item.name, f"like{len(keys)}"),
            earlier=number > 1 and _page_name(number - 1),
            later=following and _page_name(number + 1),
        )
        written |= {folder / _page_name(number), *(folder / unquote(card.link) for card in page)}
    _withdraw_others(folder, written)
    return folder / _page_name(1)


def _withdraw_others(folder: Path, written: set[Path]) -> None:
    """What an earlier run left would pass for this model's."""
    for page in set(folder.glob("page-*.html")) - written:
        withdraw_page(TEMPLATE, page)
    for picture in set(folder.glob("overlays/[0-9]*-*")) - written:
        if is_untouched(picture, matches_receipt):
            withdraw(picture)


def _page_name(number: int) -> str:
    return "index.html" if number == 1 else f"page-{number}.html"


def _card(number: int, explanation: Explanation, model: Model, folder: Path) -> Card:
    item, heat = explanation.item, explanation.heat
    name = "/".join(re.split(r"[/\\]", item.name)[-2:])
    if heat is None:
        return Card(number, name, explanation)

    def drawn() -> Card:
        image = whole_image(item, model.preparation)
        claim(6 * image.nbytes)
        glowing = overlay(image, heat.at(*image.shape[:2]))
        stem = shortened(re.sub(r"[^\w-]+", "_", Path(name).stem))
        kind = "jpg" if max(image.shape[:2]) in JPEG_SIDES else "png"
        link = f"overlays/{number:04}-{stem}.{kind}"
        (folder / "overlays").mkdir(parents=True, exist_ok=True)
        with publishing_with_receipt(folder / link) as scratch:
            Image.fromarray(glowing).save(scratch, quality=92)
        plain, small = (data_uri(reduced(each, SHOWN_SIDE)) for each in (image, glowing))
        return Card(number, name, explanation, plain, small, quote(link))

    try:
        return within_budget(drawn, item.name)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{item.name} changed while it was in use: {error}.") from error
