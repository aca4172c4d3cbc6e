"""Fits the fusion head: kernels are mixed within each family of views, and the families' scores are added."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from handful.heads.families import Family, FittedFamily, fit_family
from handful.heads.fusion import FusionHead
from handful.heads.kernels import KernelTerm
from handful.heads.labels import Labels
from handful.heads.stacking import learn_stack


@dataclass(frozen=True)
class Fusion:
    head: FusionHead
    held_out: np.ndarray  # (n, classes) logits, from coefficients and weights that never saw the image
    shares: dict[str, float]  # how much each view counted; they sum to 1


def fit_fusion(families: Iterable[Family], labels: Labels, seed: int = 0, device: str = "cpu") -> Fusion:
    """The first family is the one to rely on when the labels are too few to choose."""
    fitted = [fit_family(family, labels, seed, device) for family in families]
    members = [member for family in fitted for member in family.members]
    rarity = np.log(labels.counts).mean() - np.log(labels.counts)
    rarity_scores = np.broadcast_to(rarity, labels.one_hot.shape)

    held_out = np.empty(labels.one_hot.shape)
    for fold, rows in enumerate(labels.fold_rows):
        scores = np.stack([*(m.nested[fold] if m.nested else m.held_out for m in members), rarity_scores])
        others = np.setdiff1d(np.arange(len(labels)), rows)
        held_out[rows] = np.tensordot(
            learn_stack(scores[:, others], labels.subset(others)), scores[:, rows], 1
        )

    *weights, rarity_weight = learn_stack(np.stack([*(m.held_out for m in members), rarity_scores]), labels)
    terms: dict[str, KernelTerm] = {}
    remaining = iter(weights)
    for family in fitted:
        terms |= _terms(family, [next(remaining) for _ in family.members])

    influence: Counter[str] = Counter()
    for member, weight in zip(members, weights, strict=True):
        spread = member.held_out.std() + 1e-9
        influence.update({name: weight * spread * part for name, part in member.mix.items() if weight})
    shares = {name: float(value / influence.total()) for name, value in influence.most_common()}
    return Fusion(FusionHead(terms, rarity_weight * rarity), held_out, shares)


def _terms(family: FittedFamily, weights: list[float]) -> dict[str, KernelTerm]:
    """All of a family's members are linear in the same kernels, so they add up to one term per view."""
    terms = {}
    for name, centres in family.centres.items():
        parts = [
            weight * member.mix[name] * member.coefficients
            for member, weight in zip(family.members, weights, strict=True)
            if weight and name in member.mix
        ]
        if parts:
            coefficients = np.zeros((max(map(len, parts)), parts[0].shape[1]))
            for part in parts:
                coefficients[: len(part)] += part
            terms[name] = KernelTerm(family.similarities[name], centres[: len(coefficients)], coefficients)
    return terms
