"""Reads from a table's row how its label came about."""

from collections.abc import Mapping

from handful.datasets.collection import Origin
from handful.datasets.names import bare
from handful.errors import InputError
from handful.runtime.text import listed

ORIGIN_COLUMN = "label_origin"
LEDGER = ".handful-sorted"  # in a folder that a model sorted, whose classes are therefore guesses
_RESULT_COLUMNS = {"confidence", "status"}
# Tables that release 0.1 suggested have no origin column. These are the beginnings of their reasons.
_EARLIER_REASONS = {
    "drawn at random, to measure": Origin.RANDOM,
    "typical of a part of the pool": Origin.CHOSEN,
    "unlike the images labelled so far": Origin.CHOSEN,
    "chosen for the doubt between": Origin.CHOSEN,
}


def origin_in(cells: Mapping[str, str]) -> Origin | None:
    """`cells` holds the row under its headers, in lower case. A table of results holds guesses.

    >>> origin_in({"label origin": "Chosen"}), origin_in({"reason": "blurred"})
    (<Origin.CHOSEN: 'chosen'>, None)
    """
    stated = next((cell for name, cell in cells.items() if bare(name) == bare(ORIGIN_COLUMN)), "")
    if stated := stated.strip().lower():
        if stated not in list(Origin):
            raise InputError(
                f"its {ORIGIN_COLUMN} {stated!r} is none of {listed(Origin)}; correct or clear it"
            )
        return Origin(stated)
    predicted = any(name.endswith("status") and cell.lower() == "predicted" for name, cell in cells.items())
    if predicted or cells.keys() >= _RESULT_COLUMNS:
        return Origin.GUESS
    reason = cells.get("reason", "").strip()
    return next((origin for start, origin in _EARLIER_REASONS.items() if reason.startswith(start)), None)
