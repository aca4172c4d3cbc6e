"""The error rate, as the mean over classes, with a 95% interval (Wilson, 1927)."""

from statistics import NormalDist

import msgspec
import numpy as np

from handful.heads.labels import class_weights

Z = NormalDist().inv_cdf(0.975)
LEAST_IMAGES = 6
# Cross-validated answers share their training images, so they vary more than independent ones would.
CROSS_VALIDATION_WIDENING = 1.29


class ErrorEstimate(msgspec.Struct, frozen=True):
    """Fractions; all None when there were too few images to tell."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None


def wilson(rate: float, count: float) -> tuple[float, float]:
    centre = rate + Z**2 / (2 * count)
    reach = Z * (rate * (1 - rate) / count + Z**2 / (4 * count**2)) ** 0.5
    low, high = ((centre + sign * reach) / (1 + Z**2 / count) for sign in (-1, 1))
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def balanced_mean(values: np.ndarray, classes: np.ndarray) -> float:
    """The mean of the classes' means. Of mistakes, that is the error.

    >>> balanced_mean(np.array([1, 0, 0]), np.array([0, 1, 1]))
    0.5
    """
    return float(class_weights(classes) @ values)


def balanced_error(
    wrong: np.ndarray, classes: np.ndarray, groups: np.ndarray, variance_factor: float = 1.0
) -> ErrorEstimate:
    """Wilson's interval at the effective count: small classes and large groups both lower it."""
    rate = min(1.0, balanced_mean(wrong, classes))
    # A group's images of one class are taken to be right or wrong together.
    units = np.unique(np.column_stack([groups, classes]), axis=0, return_inverse=True)[1]
    count = 1 / np.square(np.bincount(units, class_weights(classes))).sum()
    return ErrorEstimate(rate, *wilson(rate, float(count) / variance_factor))


def cross_validated_error(
    wrong: np.ndarray, classes: np.ndarray, groups: np.ndarray, class_count: int
) -> ErrorEstimate:
    """From the images that could be left out. A class with none may be all right or all wrong."""
    tested = len(np.unique(classes))
    if len(wrong) < LEAST_IMAGES or tested < 2 or 2 * tested <= class_count:
        return ErrorEstimate()
    error, share = balanced_error(wrong, classes, groups), tested / class_count
    rate = error.estimate
    assert rate is not None and error.low is not None and error.high is not None
    low, high = (rate + CROSS_VALIDATION_WIDENING * (end - rate) for end in (error.low, error.high))
    return allowing_for(ErrorEstimate(rate, max(low, 0.0) * share, min(high, 1.0)), 1 - share)


def covering(error: ErrorEstimate, other: ErrorEstimate) -> ErrorEstimate:
    """The first estimate, with an interval that covers both."""
    if error.low is None or error.high is None or other.low is None or other.high is None:
        return error
    return ErrorEstimate(error.estimate, min(error.low, other.low), max(error.high, other.high))


def moved_to(error: ErrorEstimate, estimate: float) -> ErrorEstimate:
    """An interval as wide, about another estimate."""
    assert error.estimate is not None and error.low is not None and error.high is not None
    step = estimate - error.estimate
    return ErrorEstimate(estimate, max(error.low + step, 0.0), min(error.high + step, 1.0))


def allowing_for(error: ErrorEstimate, untested_share: float) -> ErrorEstimate:
    """With an upper end that lets so many of the classes be all wrong."""
    if error.high is None:
        return error
    return ErrorEstimate(error.estimate, error.low, error.high * (1 - untested_share) + untested_share)


def beats_guessing(error: ErrorEstimate, class_count: int) -> bool:
    return error.high is not None and error.high < 1 - 1 / class_count


def verdict(error: ErrorEstimate, class_count: int, *, measured: bool = False) -> str:
    """One sentence on the error, and another if guessing would do as well."""
    if error.estimate is None or error.low is None or error.high is None:
        return (
            "There are too few independent images to estimate the error; "
            "give each class at least three, not counting copies or images of one group."
        )
    lead = "The error on these images is" if measured else "The estimated error on new images is"
    sentence = f"{lead} {error.estimate:.1%} (95% interval {error.low:.1%} to {error.high:.1%})."
    if beats_guessing(error, class_count):
        return sentence
    chance = 1 - 1 / class_count
    doubt = (
        "With so few images, it may be" if error.estimate < chance / 2 else "On this evidence the model is"
    )
    return f"{sentence} {doubt} no better than guessing, which errs {chance:.0%} of the time."
