"""A value that a chosen share of new cases will stay under."""

import math

import numpy as np


def least_cases(share: float) -> int:
    """How many independent cases it takes for their highest to be such a bound.

    >>> least_cases(0.95)
    19
    """
    return math.ceil(round(share / (1 - share), 6))


def prediction_bound(values: np.ndarray, groups: np.ndarray, share: float) -> float:
    """The conformal bound (Vovk et al., 2005), between ranks. It holds on average, for any distribution.

    With too few groups for it, the highest value or the bound of a normal distribution, if that is higher.
    """
    from scipy.special import stdtrit

    count = len(np.unique(groups))
    if count >= least_cases(share):
        above = round((1 - share) * (count + 1) - 1, 6) * len(values) / count
        return float(np.interp(above, range(len(values)), np.sort(values)[::-1]))
    if len(values) < 2:
        return float(values.max())
    count = max(count, 3)
    reach = stdtrit(count - 1, share) * math.sqrt(1 + 1 / count)
    return float(max(values.max(), values.mean() + reach * values.std(ddof=1)))
