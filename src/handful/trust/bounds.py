"""A value that a chosen share of new cases will stay under."""

import math

import numpy as np


def least_cases(share: float) -> int:
    """How many independent cases it takes for their highest to be such a bound.

    >>> least_cases(0.95)
    19
    """
    return math.ceil(round(share / (1 - share), 6))


def too_few_for(share: float, examples: int, kind: str) -> str:
    """A sentence to append, or nothing if so many independent images of a `kind` can promise `share`."""
    if examples >= (needed := least_cases(share)):
        return ""
    return (
        f" There are too few examples to promise {100 * share:g}%: {examples} independent {kind} "
        f"image{'s' * (examples != 1)} can promise {examples / (examples + 1):.0%}, and {needed} would do."
    )


def prediction_bound(values: np.ndarray, groups: np.ndarray, share: float) -> float:
    """The conformal bound (Vovk et al., 2005), between ranks. It holds on average, for any distribution.

    Each group weighs the same, however many values it has. With too few groups for the bound, it is the
    highest value or the bound of a normal distribution, if that is higher.
    """
    from scipy.special import stdtrit

    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    count, weights = len(sizes), 1 / sizes[members]
    if count >= least_cases(share):
        order = np.argsort(-values)
        above = np.cumsum(weights[order]) - weights[order]
        return float(np.interp(round((1 - share) * (count + 1) - 1, 6), above, values[order]))
    if len(values) < 2:
        return float(values.max())
    count = max(count, 3)
    reach = stdtrit(count - 1, share) * math.sqrt((1 + 1 / count) * np.cov(values, aweights=weights))
    return float(max(values.max(), np.average(values, weights=weights) + reach))
