"""A member of the fusion whose views have seen labels, and so are given afresh for each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from handful.heads.families import Member, mixed_kernel
from handful.heads.kernels import Kernel
from handful.heads.labels import Labels
from handful.heads.ridge import ExactFit

MOST_CENTRES = 600
Views = Mapping[str, np.ndarray]  # each (n, values)


def fit_refitted(
    whole: Views,
    without_fold: Sequence[Views],
    mix: Mapping[str, float],
    settings: Mapping[str, tuple[float, bool, bool]],
    labels: Labels,
    device: str,
) -> Member:
    """`mix` is fixed, since a handful of labels cannot improve on it. `settings` are for `Kernel.learn`."""
    sample = labels.sample(MOST_CENTRES)

    def fitted(views: Views, known: np.ndarray) -> Member:
        kernels = {name: Kernel.learn(views[name][known], *settings[name]) for name in mix}
        points = {name: kernels[name].directions(views[name]) for name in mix}
        centres = {name: points[name][known] for name in mix}
        kernel = mixed_kernel(kernels, mix, points, centres, device)
        ridge = ExactFit(kernel[known], labels.subset(known), device)
        scores = kernel @ ridge.dual_coef
        scores[known] = ridge.held_out()
        small = {name: values.astype(np.float16) for name, values in centres.items()}
        return Member(kernels, small, 0, dict(mix), 1, ridge.dual_coef, scores, [])

    held_out, nested = np.zeros_like(labels.one_hot), []
    for views, rows in zip(without_fold, labels.fold_rows, strict=True):
        known = np.setdiff1d(sample, rows)
        nested.append(fitted(views, known).held_out if len(known) else np.zeros_like(held_out))
        held_out[rows] = nested[-1][rows]
    return replace(fitted(whole, sample), held_out=held_out, nested=nested)
