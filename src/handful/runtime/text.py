"""Wording that messages share."""

from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 5, *, quoted: bool = False) -> str:
    """The first few of `names`, for a message.

    >>> listed("abc", 2, quoted=True)
    "'a', 'b' and 1 more"
    """
    texts = [repr(name) if quoted else name for name in names]
    shown = ", ".join(texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
