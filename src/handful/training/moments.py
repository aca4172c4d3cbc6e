"""When an image was taken, by its file or by its row of a table.

A table's days stay text, since grouping only asks whether two are equal. So 5/1/2024 needs no locale.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from handful.images.capture import Capture

DAY_SECONDS = 86_400

# Not the times at which a row was made or labelled: those say nothing about the picture.
_TIME_COLUMN = re.compile(
    r"(image|img|photo|object|exif|capture|acquisition)?"
    r"(timestamp|(date|time|datetime)(original|captured|taken)?|(captured|taken)(at|on)?)"
)
_CLOCK = re.compile(
    r"(?:^|[\sT])(\d\d?):(\d\d)(?::(\d\d))?(?:[.,]\d+)?\s*([ap]m)?\s*(?:z|utc|[+-][\d:]+)?", re.IGNORECASE
)
_DAY = re.compile(r"\d{8}|\w+[-/.: ]+\w+[-/.:, ]+\d\d")
_UNIX_TIME = re.compile(r"(1\d{9})(\d{3}|\.\d+)?")  # in seconds or milliseconds


class Moment(NamedTuple):
    camera: str
    day: str  # "" if unknown
    seconds: int | None  # since midnight


def moment_of(capture: Capture, cells: Mapping[str, str]) -> Moment:
    """The file's own time, or else that of the `cells`, where the day and the time may be two columns.

    >>> moment_of(Capture(), {"date": "5/1/2024", "time": "1:00:02 PM"})
    Moment(camera='', day='5/1/2024', seconds=46802)
    """
    stated = [cell for name, cell in cells.items() if _TIME_COLUMN.fullmatch(re.sub(r"[\W_]", "", name))]
    day, seconds = "", None
    for text in [capture.time.isoformat()] if capture.time else stated:
        own_day, own_seconds = _day_and_seconds(text.strip())
        day, seconds = day or own_day, own_seconds if seconds is None else seconds
    return Moment(capture.camera, day, seconds)


def _day_and_seconds(text: str) -> tuple[str, int | None]:
    if unix := _UNIX_TIME.fullmatch(text):
        day, seconds = divmod(int(unix[1]), DAY_SECONDS)
        return str(day), seconds
    if not (clock := _CLOCK.search(text)):
        return text if _DAY.search(text) else "", None
    hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
    if clock[4]:
        hour = hour % 12 + 12 * (clock[4].lower() == "pm")
    return (text[: clock.start()] + text[clock.end() :]).strip(), 3600 * hour + 60 * minute + second
