"""Fits the fusion head: kernels are mixed within each family of views, and the families' scores added."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from handful.heads.families import Family, Member, fit_family
from handful.heads.fusion_head import FusionHead, KernelTerm
from handful.heads.labels import Labels
from handful.heads.names import NameTerm
from handful.heads.propagation import PoolSystem, guess_labels
from handful.heads.stacking import learn_stack
from handful.runtime import progress
from handful.runtime.threads import single_threaded_libraries


@dataclass(frozen=True)
class Fusion:
    head: FusionHead
    held_out: np.ndarray  # (n, classes) logits, from dual_coef and weights that never saw the image
    shares: dict[str, float]  # how much each view counted; they sum to 1


@single_threaded_libraries()
def fit_fusion(
    families: Iterable[Family], labels: Labels, seed: int = 0, device: str = "cpu", lead: Member | None = None
) -> Fusion:
    """The `lead`, or else the first family, is the one to rely on when the labels are too few to choose."""
    members = [lead] if lead else []
    members += [member for family in families for member in fit_family(family, labels, seed, device)]
    rarity = np.log(labels.counts).mean() - np.log(labels.counts)
    rarity_scores = np.broadcast_to(rarity, labels.one_hot.shape)

    held_out = np.empty(labels.one_hot.shape)
    fold_weights = []
    for fold, rows in enumerate(labels.fold_rows):
        scores = np.stack([*(m.nested[fold] if m.nested else m.held_out for m in members), rarity_scores])
        others = np.setdiff1d(np.arange(len(labels)), rows)
        stack = learn_stack(scores[:, others], labels.subset(others), lead is not None)
        held_out[rows] = np.tensordot(stack, scores[:, rows], 1)
        fold_weights.append(stack[:-1])

    stack = learn_stack(np.stack([*(m.held_out for m in members), rarity_scores]), labels, lead is not None)
    weights = stack[:-1]
    dual_coef = {index: members[index].dual_coef for index in np.flatnonzero(weights).tolist()}
    own_votes = None
    if members[0].pool:
        dual_coef, own_votes, gain = _with_pool(members, weights, fold_weights, labels, device)
        held_out += gain
    head = FusionHead(
        _terms(members, weights, dual_coef), stack[-1] * rarity, own_votes, _names(members, weights)
    )
    return Fusion(head, held_out, _shares(members, weights))


def _with_pool(
    members: Sequence[Member],
    weights: np.ndarray,
    fold_weights: Sequence[np.ndarray],
    labels: Labels,
    device: str,
) -> tuple[dict[int, np.ndarray], np.ndarray, np.ndarray]:
    """The members' dual_coef with the pool, its own votes, and what it adds to held-out logits.

    The pool is labelled afresh for each fold, or it would hand the fold's labels back to it.
    """
    learns = np.array([member.names is None for member in members])
    used = np.flatnonzero(learns * (weights + np.sum(fold_weights, axis=0))).tolist()
    systems = {
        index: PoolSystem(
            members[index].kernel_with_pool(device), labels, members[index].augmentations, device
        )
        for index in progress.track(used, "Placing the unlabelled images", len(used))
    }

    def guess(stack: np.ndarray, left_out: np.ndarray) -> tuple[list[int], np.ndarray]:
        active = np.flatnonzero(learns * stack).tolist()
        fixed = sum(
            weight * each.on_pool
            for each, weight in zip(members, stack, strict=True)
            if each.on_pool is not None
        )
        return active, guess_labels(
            [systems[index] for index in active], stack[active].tolist(), left_out, fixed
        )

    gain = np.zeros(labels.one_hot.shape)
    folds = progress.track(labels.fold_rows, "Estimating the error", len(fold_weights))
    for rows, stack in zip(folds, fold_weights, strict=True):
        active, guessed = guess(stack, rows)
        for index in active:
            gain[rows] += stack[index] * (
                systems[index].held_out(guessed, rows) - members[index].held_out[rows]
            )
    active, guessed = guess(weights, np.zeros(0, int))
    own_votes = np.sum([weights[index] * systems[index].own_votes(guessed) for index in active], axis=0)
    dual_coef = {index: systems[index].dual_coef(guessed) for index in active}
    for index in np.flatnonzero(~learns * weights).tolist():
        dual_coef[index] = np.pad(members[index].dual_coef, ((members[index].pool, 0), (0, 0)))
    return dual_coef, own_votes, gain


def _terms(
    members: Sequence[Member], weights: np.ndarray, dual_coef: dict[int, np.ndarray]
) -> dict[str, KernelTerm]:
    """Members that share a view are linear in the same kernel, so they add up to one term."""
    parts = defaultdict(list)
    owners = {}
    for index, values in dual_coef.items():
        for name, part in members[index].mix.items():
            parts[name].append(weights[index] * part * values)
            owners[name] = members[index]
    terms = {}
    for name, addends in parts.items():
        total = np.zeros((max(map(len, addends)), addends[0].shape[1]))
        for addend in addends:
            total[: len(addend)] += addend
        terms[name] = KernelTerm(owners[name].kernels[name], owners[name].centres[name][: len(total)], total)
    return terms


def _names(members: Sequence[Member], weights: np.ndarray) -> NameTerm | None:
    named = [
        (each.names, weight) for each, weight in zip(members, weights, strict=True) if each.names and weight
    ]
    return named[0][0].times(sum(weight for _, weight in named)) if named else None


def _shares(members: Sequence[Member], weights: np.ndarray) -> dict[str, float]:
    influence: Counter[str] = Counter()
    for member, weight in zip(members, weights, strict=True):
        spread = member.held_out.std() + 1e-9
        parts = dict.fromkeys(member.mix, 0.0) | {member.names.view: 1.0} if member.names else member.mix
        influence.update({name: weight * spread * part for name, part in parts.items() if weight})
    return {name: float(value / influence.total()) for name, value in influence.most_common()}
