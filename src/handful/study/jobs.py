"""One job trains a method's grid points on one draw, and tests them. Jobs are independent and picklable."""

from dataclasses import dataclass, field

import msgspec
import numpy as np
from scipy.special import log_softmax

from handful.autoencoders import diagnostics
from handful.autoencoders.encoder import Encoder, History
from handful.autoencoders.fitting import fit_grid
from handful.errors import TrainingError
from handful.features.machine import Machine
from handful.heads.logistic import validation_folds
from handful.heads.single_view import SingleViewHead
from handful.model.prediction import assess_items
from handful.runtime.threads import map_in_threads, single_threaded_libraries
from handful.study.data import DataSet, Images
from handful.study.matrices import DrawMatrices, Matrices
from handful.study.plan import Candidate, Experiment, Method
from handful.study.results import Portrait, Run
from handful.training.pipeline import train
from handful.trust.error import balanced_mean

UNREAD = -1  # the guess for a test image that cannot be read as the draw's images are
RADII = np.geomspace(0.1, 30, 12)
PORTRAYED_ROWS = 14
CONVERGED_SHARE = 0.95


@dataclass(frozen=True)
class Shared:
    """What all the jobs of an experiment need."""

    experiment: Experiment
    data: DataSet
    machine: Machine
    matrices: DrawMatrices = field(default_factory=DrawMatrices)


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


@single_threaded_libraries()
def run_job(shared: Shared, job: Job) -> list[Run]:
    experiment, test, machine = shared.experiment, shared.data.test, shared.machine
    drawn, recipe = shared.data.train.take(job.rows), job.method.recipe(experiment.crop, job.seed)
    if recipe.features is None:
        answers = assess_items(train(drawn.collection(), recipe, machine=machine).model, test.items, machine)
        guesses = np.array([UNREAD if answer.label is None else int(answer.label) for answer in answers])
        return [_tested(job.run(job.candidates[0]), guesses, test)]

    matrices = shared.matrices.get(drawn, test, recipe, experiment.mask_centre, machine)
    X, drawn = matrices.train.X, drawn.take(matrices.train.rows)
    heads = _fit_heads(job, X, drawn, machine.device)
    runs = []
    for candidate, head, loss in zip(
        job.candidates, heads, _held_out_losses(job, X, drawn, heads, machine.device), strict=True
    ):
        if isinstance(head, TrainingError):
            runs.append(job.run(candidate, failure=str(head)))
            continue
        found = {} if head.encoder is None else _training_facts(head.encoder, matrices, job.portray)
        guesses = np.full(len(test.y), UNREAD)
        guesses[matrices.test.rows] = head.logits(matrices.test.X).argmax(axis=1)
        runs.append(_tested(job.run(candidate, held_out_loss=loss, **found), guesses, test))
    return runs


def _fit_heads(job: Job, X: np.ndarray, images: Images, device: str) -> list[SingleViewHead | TrainingError]:
    specs = [candidate.spec for candidate in job.candidates if candidate.spec]
    encoders = fit_grid(specs, X, images.y, seed=job.seed, device=device) if specs else [None]

    def above(encoder: Encoder | TrainingError | None) -> SingleViewHead | TrainingError:
        if isinstance(encoder, TrainingError):
            return encoder
        return SingleViewHead.fit(str(job.method.features), encoder, X, images.y, images.groups, job.seed)

    return list(map_in_threads(above, encoders))


def _held_out_losses(
    job: Job, X: np.ndarray, drawn: Images, heads: list[SingleViewHead | TrainingError], device: str
) -> list[float | None]:
    """What grid points are chosen by: a log-loss on images of the draw whose labels were not trained on."""
    if job.method.columns != "per-class":
        return [None if isinstance(head, TrainingError) else head.logistic.held_out_loss for head in heads]

    # Columns have seen the labels of the logistic layer's folds, so they are trained again without one fold.
    folds = validation_folds(drawn.y, drawn.groups, job.seed)
    if not job.candidates[0].setting or not folds.any():
        return [None] * len(heads)
    held, y = folds[:, 0], drawn.y[folds[:, 0]]
    return [
        None
        if isinstance(head, TrainingError)
        else balanced_mean(-log_softmax(head.logits(X[held]), axis=1)[np.arange(len(y)), y], y)
        for head in _fit_heads(job, X[~held], drawn.take(np.flatnonzero(~held)), device)
    ]


def _tested(run: Run, guesses: np.ndarray, test: Images) -> Run:
    wrong = guesses != test.y
    return msgspec.structs.replace(
        run,
        error=balanced_mean(wrong, test.y),
        mistakes=np.packbits(wrong).tobytes(),
        unread=int(np.count_nonzero(guesses == UNREAD)),
    )


def _training_facts(encoder: Encoder, matrices: Matrices, portray: bool) -> dict[str, object]:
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
        "portrait": _portrait(encoder, matrices, history) if portray else None,
    }


def steps_to_converge(history: History) -> float:
    """When the reconstruction loss had made 95% of its whole fall, interpolated between checks."""
    fallen = history.reconstruction[0] - np.minimum.accumulate(history.reconstruction)
    return float(np.interp(CONVERGED_SHARE * fallen[-1], fallen, history.steps))


def _portrait(encoder: Encoder, matrices: Matrices, history: History) -> Portrait:
    X = matrices.train.X
    rows = _evenly_spaced(X)
    filters = diagnostics.filters(encoder)
    energy = diagnostics.energy_condition(encoder, X[:: len(X) // 200 + 1])
    return Portrait(
        shape=matrices.shape,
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
