"""One job trains a method's grid points on one draw, and tests them. Jobs are independent and picklable."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.special import log_softmax

from handful.autoencoders import diagnostics
from handful.autoencoders.encoder import Encoder, History
from handful.autoencoders.fitting import fit_grid
from handful.autoencoders.spec import EncoderSpec
from handful.errors import TrainingError
from handful.extraction import Machine
from handful.heads.logistic import validation_folds
from handful.images import Collection
from handful.prediction import assess_items
from handful.single_view import SingleViewHead, fit_on_encoder
from handful.study.data import DataSet
from handful.study.plan import Candidate, Method, View
from handful.study.results import Portrait, Run, balanced_error
from handful.training import train

RADII = np.geomspace(0.1, 30, 12)
PORTRAYED_ROWS = 14
CONVERGED_SHARE = 0.95


class Matrices(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    shape: tuple[int, ...] | None  # of an image, if the features are its pixels


@dataclass(frozen=True)
class Shared:
    """`data.train` and the training matrices hold only the images that some draw uses."""

    data: DataSet
    views: dict[View, Matrices]
    crop: int | None
    device: str


@dataclass(frozen=True)
class Job:
    """`candidates` are those of the method's grid that can train together."""

    method: Method
    candidates: list[Candidate]
    rows: np.ndarray
    seed: int
    portray: bool

    def run(self, candidate: Candidate, **found: object) -> Run:
        hidden = candidate.spec.hidden if candidate.spec else ()
        blank = Run(self.method.name, len(self.rows), self.seed, candidate.setting, hidden)
        return msgspec.structs.replace(blank, **found)


def run_job(shared: Shared, job: Job) -> list[Run]:
    if job.method.features is None:
        return [_tested(job.run(job.candidates[0]), _default_recipe_guesses(shared, job), shared)]
    matrices = shared.views[job.method.view]
    X = matrices.train[job.rows]
    heads = _fit_heads(shared, job, X, job.rows)
    held_out_losses = _held_out_losses(shared, job, X, heads)

    runs = []
    for candidate, head, loss in zip(job.candidates, heads, held_out_losses, strict=True):
        if isinstance(head, TrainingError):
            runs.append(job.run(candidate, failure=str(head)))
            continue
        found = {} if head.encoder is None else _training_facts(head.encoder, X, job.portray)
        run = job.run(candidate, held_out_loss=loss, **found)
        runs.append(_tested(run, head.scores(matrices.test).argmax(axis=1), shared))
    return runs


def _fit_heads(
    shared: Shared, job: Job, X: np.ndarray, rows: np.ndarray
) -> list[SingleViewHead | TrainingError]:
    y, groups = shared.data.train.y[rows], shared.data.train.groups[rows]
    specs: list[EncoderSpec] = [candidate.spec for candidate in job.candidates if candidate.spec]
    encoders = fit_grid(specs, X, y, seed=job.seed, device=shared.device) if specs else [None]
    return [
        encoder if isinstance(encoder, TrainingError) else fit_on_encoder(encoder, X, y, groups, job.seed)
        for encoder in encoders
    ]


def _held_out_losses(
    shared: Shared, job: Job, X: np.ndarray, heads: list[SingleViewHead | TrainingError]
) -> list[float | None]:
    """What grid points are chosen by: a log-loss on images of the draw whose labels were not trained on."""
    if job.method.columns != "per-class":
        return [None if isinstance(head, TrainingError) else head.logistic.held_out_loss for head in heads]

    # Columns have seen the labels of the logistic layer's folds, so they are trained again without one fold.
    y = shared.data.train.y[job.rows]
    folds = validation_folds(y, shared.data.train.groups[job.rows], job.seed)
    if not job.candidates[0].setting or not folds.any():
        return [None] * len(heads)
    held = folds[:, 0]
    losses: list[float | None] = []
    for head in _fit_heads(shared, job, X[~held], job.rows[~held]):
        if isinstance(head, TrainingError):
            losses.append(None)
            continue
        surprise = -log_softmax(head.scores(X[held]), axis=1)[np.arange(held.sum()), y[held]]
        losses.append(balanced_error(surprise, np.unique(y[held], return_inverse=True)[1]))
    return losses


def _default_recipe_guesses(shared: Shared, job: Job) -> np.ndarray:
    drawn, collection = shared.data.train.take(job.rows), Collection()
    for item, label, group in zip(drawn.items, drawn.y, drawn.groups, strict=True):
        collection.add(item, str(label), str(group))
    machine = Machine(shared.device)
    model = train(collection, job.method.recipe(shared.crop, job.seed), machine=machine).model
    answers = assess_items(model, shared.data.test.items, machine)
    return np.array([-1 if answer.label is None else int(answer.label) for answer in answers])


def _tested(run: Run, guesses: np.ndarray, shared: Shared) -> Run:
    wrong = guesses != shared.data.test.y
    error = balanced_error(wrong, shared.data.test.y)
    return msgspec.structs.replace(run, error=error, mistakes=np.packbits(wrong).tobytes())


def _training_facts(encoder: Encoder, X: np.ndarray, portray: bool) -> dict[str, object]:
    histories = [column.layers[0].history for column in encoder.columns]
    history = History(
        histories[0].steps,
        np.mean([each.objective for each in histories], axis=0),
        np.mean([each.reconstruction for each in histories], axis=0),
    )
    return {
        "steps": int(history.steps[-1]),
        "steps_to_converge": steps_to_converge(history),
        "reconstruction_loss": float(history.reconstruction[-1]),
        "portrait": _portrait(encoder, X, history) if portray else None,
    }


def steps_to_converge(history: History) -> float:
    """When the reconstruction loss had made 95% of its whole fall, interpolated between checks."""
    fallen = history.reconstruction[0] - np.minimum.accumulate(history.reconstruction)
    return float(np.interp(CONVERGED_SHARE * fallen[-1], fallen, history.steps))


def _portrait(encoder: Encoder, X: np.ndarray, history: History) -> Portrait:
    rows = _evenly_spaced(X)
    filters = diagnostics.filters(encoder)
    energy = diagnostics.energy_condition(encoder, X[:: len(X) // 200 + 1])
    return Portrait(
        spectrum=diagnostics.jacobian_spectrum(encoder, rows).tolist(),
        contraction=diagnostics.contraction_ratios(encoder, rows, RADII).tolist(),
        energy=(energy.linear_decoder.ravel().tolist(), energy.sigmoid_decoder.ravel().tolist()),
        filters=_rounded(_evenly_spaced(filters[: len(filters) // 2 + 1])),
        originals=_rounded(rows),
        reconstructions=_rounded(diagnostics.reconstructions(encoder, rows)),
        steps=history.steps.tolist(),
        losses=history.reconstruction.tolist(),
    )


def _evenly_spaced(rows: np.ndarray) -> np.ndarray:
    return np.take(rows, np.linspace(0, len(rows) - 1, min(PORTRAYED_ROWS, len(rows))).astype(int), axis=0)


def _rounded(pictures: np.ndarray) -> list[list[float]]:
    rows: list[list[float]] = pictures.astype(float).round(3).tolist()
    return rows
