"""Fits the members of one family of views: a classifier for each mix and each set of augmentations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from handful.heads.kernels import Kernel
from handful.heads.labels import Labels, class_weights
from handful.heads.mixing import Criterion, held_out_loss, learn_mix
from handful.heads.names import NameTerm
from handful.heads.ridge import ExactFit, Solution, solve_low_rank

EXACT_ROWS = 2400  # past this, the fit is low-rank, over as many landmarks, and cannot use a pool
MIXING_IMAGES = 300
NESTED_IMAGES = 600  # past this, a few weights learned from 300 images cannot flatter the estimate


class Stage(IntEnum):
    """When a family is consulted. Each stage also has the families of those before it."""

    FIRST = 0
    CLOSER = 1  # for the images that the first look is unsure of
    TEACHER = 2  # it helps to label the pool, and is no part of a head


@dataclass(frozen=True)
class Family:
    """Views whose kernels are mixed. Each is (n, augmentations, values), the image itself coming first."""

    views: Mapping[str, np.ndarray]
    pool: Mapping[str, np.ndarray] = field(default_factory=dict)  # unlabelled images, each (m, values)
    augmentation_counts: tuple[int, ...] = (
        1,
    )  # ascending; one member learns from each count of augmentations
    criteria: tuple[Criterion, ...] = (held_out_loss,)
    head_start: float = 0.0  # the first view's log weight before any label is seen
    kernels: Mapping[str, tuple[float, bool, bool]] = field(default_factory=dict)  # for `Kernel.learn`
    # The key for the class names' part, and their (classes, values) directions in the first view.
    names: tuple[str, np.ndarray] | None = None
    pretrained: bool = False
    stage: Stage = Stage.FIRST


@dataclass(frozen=True)
class Member:
    kernels: dict[str, Kernel]
    centres: dict[str, np.ndarray]  # float16: the pool, then the labelled rows or the landmarks
    pool: int
    mix: dict[str, float]
    augmentations: int
    dual_coef: np.ndarray  # for the labelled rows of its augmentations, or the landmarks
    held_out: np.ndarray  # (n, classes)
    nested: list[np.ndarray]  # for each fold: `held_out` from a mix and a fit that never saw that fold
    names: NameTerm | None = None  # a member with these has learned from no label
    on_pool: np.ndarray | None = None  # so these, its scores for the pool, are fixed

    def kernel_with_pool(self, device: str) -> np.ndarray:
        rows = self.pool + len(self.dual_coef)
        points = {name: self.centres[name][:rows].astype(np.float32) for name in self.mix}
        return mixed_kernel(self.kernels, self.mix, points, points, device)


def mixed_kernel(
    kernels: Mapping[str, Kernel],
    mix: Mapping[str, float],
    rows: Mapping[str, np.ndarray],
    columns: Mapping[str, np.ndarray],
    device: str,
) -> np.ndarray:
    return np.asarray(sum(mix[name] * kernels[name](rows[name], columns[name], device) for name in mix))


def fit_family(family: Family, labels: Labels, seed: int, device: str) -> list[Member]:
    n, most_augmentations = len(labels), family.augmentation_counts[-1]
    kernels = {
        name: Kernel.learn(values, *family.kernels.get(name, ())) for name, values in family.views.items()
    }

    def directions(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {k: kernels[k].directions(view[rows % n, rows // n]) for k, view in family.views.items()}

    def grams_among(points: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.stack([kernels[name](each, each, device) for name, each in points.items()])

    pilot = labels.sample(MIXING_IMAGES, least_per_class=5)
    pilot_grams = grams_among(directions(pilot))
    start = family.head_start * np.eye(len(family.views))[0]

    def mix_without(fold: int, criterion: Criterion) -> np.ndarray:
        kept = np.flatnonzero(labels.folds[pilot] != fold)
        return learn_mix(pilot_grams[:, kept][:, :, kept], labels.subset(pilot[kept]), criterion, start)

    def named(mix: np.ndarray) -> dict[str, float]:
        return {name: float(weight) for name, weight in zip(family.views, mix, strict=True) if weight}

    if n * most_augmentations > EXACT_ROWS:
        mix = named(mix_without(-1, family.criteria[0]))
        landmarks = directions(_landmarks(labels, most_augmentations, seed))
        solution = solve_low_rank(
            lambda rows: mixed_kernel(kernels, mix, directions(rows), landmarks, device),
            mixed_kernel(kernels, mix, landmarks, landmarks, device),
            labels,
            most_augmentations,
            device,
        )
        centres = {name: landmarks[name].astype(np.float16) for name in mix}
        return [Member(kernels, centres, 0, mix, most_augmentations, *solution, []), *_named(family, labels)]

    points = directions(np.arange(n * most_augmentations))
    grams = grams_among(points)
    for name, values in family.pool.items():
        points[name] = np.vstack([kernels[name].directions(values), points[name]])
    centres = {name: values.astype(np.float16) for name, values in points.items()}
    pool = max(map(len, family.pool.values()), default=0)

    nests = labels.fold_rows if n <= NESTED_IMAGES else []
    members = []
    for criterion in family.criteria:
        whole_mix = mix_without(-1, criterion)
        fold_mixes = [mix_without(labels.folds[rows[0]], criterion) for rows in nests]
        for augmentations in family.augmentation_counts:

            def fitted(weights: np.ndarray, rows: int = n * augmentations) -> ExactFit:
                return ExactFit(
                    np.einsum("v,vij->ij", weights.astype(np.float32), grams[:, :rows, :rows]),
                    labels,
                    device,
                )

            whole = fitted(whole_mix)
            nested = [
                (whole if len(grams) == 1 else fitted(weights)).held_out(absent)
                for weights, absent in zip(fold_mixes, nests, strict=True)
            ]
            solution = Solution(whole.dual_coef, whole.held_out())
            members.append(Member(kernels, centres, pool, named(whole_mix), augmentations, *solution, nested))
    for named_member in _named(family, labels):
        members += [
            named_member,
            _unexplained(named_member, members[0], next(iter(points.items())), labels, device),
        ]
    return members


def _named(family: Family, labels: Labels) -> list[Member]:
    """The member that scores by the class names alone, if the family has them."""
    if family.names is None:
        return []
    first, rows = next(iter(family.views.items()))
    term = NameTerm.centred(*family.names, rows[:, 0], class_weights(labels.classes))
    on_pool = term.scores(family.pool[first]) if family.pool else None
    return [
        Member(
            {}, {}, 0, {}, 1, np.zeros((0, labels.class_count)), term.scores(rows[:, 0]), [], term, on_pool
        )
    ]


def _unexplained(
    named: Member, sibling: Member, view: tuple[str, np.ndarray], labels: Labels, device: str
) -> Member:
    """What the names say where the training images leave room: it fades near them.

    Added to a ridge regression on the labels, it gives that of ProKeR (Bendou et al., 2025).
    """
    (name, points), pool = view, sibling.pool
    kernel = sibling.kernels[name](points[: pool + len(labels)], points[pool : pool + len(labels)], device)
    fit = ExactFit(kernel[pool:], labels, device, named.held_out.astype(np.float32))
    return replace(
        sibling,
        mix={name: 1.0},
        dual_coef=-fit.dual_coef,
        held_out=named.held_out - fit.held_out(),
        nested=[],
        names=named.names,
        on_pool=None if named.on_pool is None else named.on_pool - kernel[:pool] @ fit.dual_coef,
    )


def _landmarks(labels: Labels, augmentations: int, seed: int) -> np.ndarray:
    """Rows spread evenly over the classes and the images, each in a random augmentation."""
    images = labels.sample(EXACT_ROWS)
    order = np.random.default_rng(seed).random((augmentations, len(images))).argsort(axis=0)
    return np.asarray((images + len(labels) * order).ravel()[:EXACT_ROWS])
