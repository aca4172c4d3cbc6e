"""From runs to means, deviations and paired differences."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import stats

from handful.study.plan import Method
from handful.study.results import Outcome, Run
from handful.trust.error import balanced_mean

Key = TypeVar("Key", bound=Hashable)


class Spread(NamedTuple):
    """A single seed has no deviation."""

    mean: float
    deviation: float | None


class Difference(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    """One grid point at one size. It has an `error` only if it trained under every seed."""

    setting: str
    hidden: tuple[int, ...]
    error: Spread | None
    failures: int
    times_chosen: int
    steps_to_converge: float | None
    reconstruction_loss: float | None


@dataclass(frozen=True)
class Cell:
    """One method at one size. `chosen` has the run that each seed's training images favoured."""

    method: str
    size: int
    chosen: list[Run]
    failed_seeds: int
    error: Spread | None
    points: list[Point]
    best_on_test: Point | None
    baseline: str | None
    difference: Difference | None
    published: float | None


def summarise(outcome: Outcome) -> list[Cell]:
    by_cell = grouped(outcome.runs, lambda run: (run.method, run.size))
    chosen = {key: _choose(runs) for key, runs in by_cell.items()}
    methods = {method.name: method for method in outcome.experiment.methods}
    cells = []
    for (name, size), runs in by_cell.items():
        own, baseline = chosen[name, size], outcome.experiment.baseline_of(methods[name])
        points = [_point(group, own) for group in grouped(runs, lambda run: run.setting).values()]
        complete = [point for point in points if point.error]
        cells.append(
            Cell(
                method=name,
                size=size,
                chosen=own,
                failed_seeds=len({run.seed for run in runs}) - len(own),
                error=_spread(own),
                points=points,
                best_on_test=min(complete, key=lambda point: point.error or (), default=None),
                baseline=None if baseline == name else baseline,
                difference=None if baseline == name else paired(own, chosen[baseline, size], outcome.test_y),
                published=_published(outcome, methods[name], size),
            )
        )
    return cells


def paired(runs: Sequence[Run], baseline: Sequence[Run], y: np.ndarray) -> Difference | None:
    """The mean difference in error on the same draws, with a 95% interval.

    The interval adds two uncertainties in quadrature: which images were drawn (Student's t over seeds), and
    which images happen to be in the test set. Seeds alone would call any gap certain once a draw is the whole
    training set. With one seed, only the second is known.
    """
    others = {run.seed: run for run in baseline}
    gaps = [_wrong(run, len(y)) - _wrong(others[run.seed], len(y)) for run in runs if run.seed in others]
    if not gaps:
        return None
    by_seed = [balanced_mean(gap, y) for gap in gaps]
    by_image = np.mean(gaps, axis=0)
    classes = [by_image[y == label] for label in np.unique(y)]
    variance = sum(each.var(ddof=1) / len(each) for each in classes if len(each) > 1) / len(classes) ** 2
    squared = stats.norm.ppf(0.975) ** 2 * variance
    if len(gaps) > 1:
        squared += stats.t.ppf(0.975, len(gaps) - 1) ** 2 * np.var(by_seed, ddof=1) / len(gaps)
    mean, half = float(np.mean(by_seed)), float(np.sqrt(squared))
    return Difference(mean, max(mean - half, -1), min(mean + half, 1))


def grouped(runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return dict(groups)


def _choose(runs: Sequence[Run]) -> list[Run]:
    """For each seed, the run with the least held-out loss. Test errors play no part."""
    trained = grouped((run for run in runs if run.failure is None), lambda run: run.seed)
    return [
        min(group, key=lambda run: np.inf if run.held_out_loss is None else run.held_out_loss)
        for group in trained.values()
    ]


def _point(runs: Sequence[Run], chosen: Sequence[Run]) -> Point:
    failures = sum(run.failure is not None for run in runs)
    return Point(
        setting=runs[0].setting,
        hidden=runs[0].hidden,
        error=None if failures else _spread(runs),
        failures=failures,
        times_chosen=sum(run.setting == runs[0].setting for run in chosen),
        steps_to_converge=_mean(run.steps_to_converge for run in runs),
        reconstruction_loss=_mean(run.reconstruction_loss for run in runs),
    )


def _spread(runs: Sequence[Run]) -> Spread | None:
    errors = [run.error for run in runs if run.error is not None]
    if not errors:
        return None
    return Spread(float(np.mean(errors)), float(np.std(errors, ddof=1)) if len(errors) > 1 else None)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _wrong(run: Run, count: int) -> np.ndarray:
    return np.unpackbits(np.frombuffer(run.mistakes, np.uint8), count=count).astype(float)


def _published(outcome: Outcome, method: Method, size: int) -> float | None:
    percent = method.published.get(str(outcome.size_as_planned(size))) if outcome.is_published_set else None
    return None if percent is None else percent / 100
