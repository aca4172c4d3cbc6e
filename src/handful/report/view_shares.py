"""The views that counted, in everyday words."""

from typing import NamedTuple

from handful.features.registry import look_up
from handful.model import Model

LEAST_SHARE = 0.02


class ViewShare(NamedTuple):
    meaning: str
    name: str  # as the commands print it
    share: float


def described(model: Model) -> list[ViewShare]:
    """The largest share first. Small ones are added up in a last row."""
    views = [
        ViewShare(look_up(key)[1].meaning, model.extractor.shown_name(key), share)
        for key, share in model.shares.items()
        if share >= LEAST_SHARE
    ]
    rest = sum(share for share in model.shares.values() if share < LEAST_SHARE)
    return [*views, ViewShare("Other views", "", rest)] if rest >= 0.005 else views
