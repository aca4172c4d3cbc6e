"""Fits the fusion head: kernels are mixed within each family of views, and the families' scores added."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from handful.heads.families import Family, Member, Stage, fit_family
from handful.heads.first_look import Effort, FirstLook, learn_first_look, margins
from handful.heads.fusion_head import FusionHead, KernelTerm
from handful.heads.labels import Labels
from handful.heads.names import NameTerm
from handful.heads.priors import NONE, Reliance, priors_of
from handful.heads.propagation import PoolSystem, guess_labels
from handful.heads.stacking import Prior, learn_stack
from handful.runtime import progress
from handful.runtime.threads import map_in_threads, single_threaded_libraries

SIDE_BY_SIDE_IMAGES = 300  # the families of a larger set would not fit in memory together
LEAST_FOR_A_FIRST_LOOK = 3  # images of the middle class


@dataclass(frozen=True)
class Fusion:
    head: FusionHead
    held_out: np.ndarray  # (n, classes) logits, from dual_coef and weights that never saw the image
    shares: dict[str, float]  # how much each view counted; they sum to 1
    first_look: FirstLook | None = None
    first_margins: np.ndarray | None = None  # (n,) held out


@single_threaded_libraries()
def fit_fusion(
    families: Iterable[Family],
    labels: Labels,
    seed: int = 0,
    device: str = "cpu",
    lead: Member | None = None,
    reliance: Reliance = NONE,
    effort: Effort | None = None,
) -> Fusion:
    """The `lead`, or else the first family, is the one to rely on when the labels are too few to choose."""
    spread = map_in_threads if len(labels) <= SIDE_BY_SIDE_IMAGES else map
    used = (each for each in families if each.pool or each.stage < Stage.TEACHER)
    fitted = list(
        spread(
            lambda each: _Fitted(each.stage, each.pretrained, fit_family(each, labels, seed, device)), used
        )
    )
    fitted.sort(key=lambda family: family.stage)  # so a stage's members are the first of the next one's
    stages, systems = {each.stage for each in fitted}, dict[int, PoolSystem]()

    @functools.cache
    def stacked(stage: Stage) -> _Stacked:
        chosen = [(each.pretrained, each.members) for each in fitted if each.stage <= stage]
        members = [*filter(None, [lead]), *(member for _, members in chosen for member in members)]
        return _stacked(members, priors_of(chosen, reliance, lead is not None), labels)

    def fused(stage: Stage) -> Fusion:
        own = stacked(stage)
        members, weights, held_out = own.members, own.weights, own.held_out
        dual_coef = {index: members[index].dual_coef for index in np.flatnonzero(weights).tolist()}
        own_votes = None
        if members[0].pool:
            dual_coef, own_votes, gain = _with_pool(own, stacked(max(stages)), labels, systems, device)
            held_out = held_out + gain
        head = FusionHead(_terms(members, weights, dual_coef), own.bias, own_votes, _names(members, weights))
        return Fusion(head, held_out, _shares(members, weights))

    if Stage.CLOSER not in stages:
        return fused(Stage.FIRST)
    full = fused(Stage.CLOSER)
    # A lead costs more than any look that could be spared, and a few images cannot show what is safe.
    if effort is None or lead is not None or np.median(labels.counts) < LEAST_FOR_A_FIRST_LOOK:
        return full
    return _in_two_looks(fused(Stage.FIRST), full, labels, effort)


def _in_two_looks(first: Fusion, full: Fusion, labels: Labels, effort: Effort) -> Fusion:
    """Its held-out logits are those of the two together."""
    rows = labels.testable
    look = learn_first_look(
        first.head, first.held_out[rows], full.held_out[rows], labels.classes[rows], effort
    )
    if look is None:
        return full
    shares: Counter[str] = Counter()
    for part, weight in ((first, 1 - look.passed_on), (full, look.passed_on)):
        shares.update({name: weight * share for name, share in part.shares.items()})
    held_out = np.where(look.is_in_doubt(first.held_out)[:, None], full.held_out, first.held_out)
    return Fusion(full.head, held_out, dict(shares.most_common()), look, margins(first.held_out))


class _Fitted(NamedTuple):
    stage: Stage
    pretrained: bool
    members: list[Member]


class _Stacked(NamedTuple):
    members: list[Member]
    weights: np.ndarray
    fold_weights: list[np.ndarray]  # each learned without that fold
    bias: np.ndarray  # (classes,)
    held_out: np.ndarray


def _stacked(members: list[Member], priors: list[Prior], labels: Labels) -> _Stacked:
    rarity = np.log(labels.counts).mean() - np.log(labels.counts)
    rarity_scores, priors = np.broadcast_to(rarity, labels.one_hot.shape), [*priors, Prior()]
    held_out, fold_weights = np.empty(labels.one_hot.shape), []
    for fold, rows in enumerate(labels.fold_rows):
        scores = np.stack([*(m.nested[fold] if m.nested else m.held_out for m in members), rarity_scores])
        others = np.setdiff1d(np.arange(len(labels)), rows)
        stack = learn_stack(scores[:, others], labels.subset(others), priors)
        held_out[rows] = np.tensordot(stack, scores[:, rows], 1)
        fold_weights.append(stack[:-1])
    stack = learn_stack(np.stack([*(m.held_out for m in members), rarity_scores]), labels, priors)
    return _Stacked(members, stack[:-1], fold_weights, stack[-1] * rarity, held_out)


def _with_pool(
    own: _Stacked, teacher: _Stacked, labels: Labels, systems: dict[int, PoolSystem], device: str
) -> tuple[dict[int, np.ndarray], np.ndarray, np.ndarray]:
    """The members' dual_coef with the pool, its own votes, and what it adds to held-out logits.

    The `teacher` labels the pool afresh for each fold, or it would hand the fold's labels back to it.
    `systems` are kept, by member, for the next stage.
    """
    members = teacher.members

    def learners(stack: np.ndarray) -> list[int]:
        return [index for index in np.flatnonzero(stack).tolist() if members[index].names is None]

    used = {
        at for each in (own, teacher) for at in learners(each.weights + np.sum(each.fold_weights, axis=0))
    }
    new = used - systems.keys()
    for index in progress.track(new, "Placing the unlabelled images", len(new)):
        member = members[index]
        systems[index] = PoolSystem(member.kernel_with_pool(device), labels, member.augmentations, device)

    def guess(stack: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        pairs, active = zip(members, stack, strict=True), learners(stack)
        fixed = sum(weight * each.on_pool for each, weight in pairs if each.on_pool is not None)
        return guess_labels([systems[index] for index in active], stack[active].tolist(), left_out, fixed)

    gain = np.zeros(labels.one_hot.shape)
    folds = progress.track(labels.fold_rows, "Estimating the error", len(labels.fold_rows))
    for rows, stack, teaching in zip(folds, own.fold_weights, teacher.fold_weights, strict=True):
        guessed = guess(teaching, rows)
        for index in learners(stack):
            gain[rows] += stack[index] * (
                systems[index].held_out(guessed, rows) - members[index].held_out[rows]
            )
    guessed = guess(teacher.weights, np.zeros(0, int))
    own_votes = np.sum(
        [own.weights[at] * systems[at].own_votes(guessed) for at in learners(own.weights)], axis=0
    )
    dual_coef = {
        index: systems[index].dual_coef(guessed)
        if members[index].names is None
        else np.pad(members[index].dual_coef, ((members[index].pool, 0), (0, 0)))
        for index in np.flatnonzero(own.weights).tolist()
    }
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
