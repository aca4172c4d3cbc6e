"""Fits encoders: scales the rows, shares them among columns, and trains the stack layer by layer.

Greedy stacks are from Bengio et al. (2007), and per-class columns from Potapov, Batishcheva and Peterson.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from handful.autoencoders.encoder import Column, Encoder, Layer
from handful.autoencoders.scaling import fit_scaling
from handful.autoencoders.spec import MODEL_SETTINGS, PENALTY_WEIGHTS, EncoderSpec
from handful.autoencoders.trainer import train_layers
from handful.errors import InputError, TrainingError
from handful.runtime.threads import single_threaded_libraries

PROBED_ROWS = 256
COLLAPSED_SPREAD = 1e-3


def fit_encoder(
    spec: EncoderSpec,
    X: np.ndarray,
    labels: np.ndarray | None = None,
    unlabelled: np.ndarray | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Encoder:
    """Train an encoder on the rows of `X` and `unlabelled`.

    Per-class columns need `labels`, and come in the order of the sorted labels. Unlabelled rows belong to
    no class, so they train one further column. Raises TrainingError on divergence or collapsed codes.
    """
    (outcome,) = fit_grid([spec], X, labels, unlabelled, seed, device)
    if isinstance(outcome, TrainingError):
        raise outcome
    return outcome


@single_threaded_libraries()
def fit_grid(
    specs: Sequence[EncoderSpec],
    X: np.ndarray,
    labels: np.ndarray | None = None,
    unlabelled: np.ndarray | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> list[Encoder | TrainingError]:
    """Train encoders that differ only in penalty weights together, in batched products.

    They get the same start, batches, noise and number of steps. One that fails is returned as its error.
    """
    if len({without_weights(spec) for spec in specs}) != 1:
        raise InputError(f"Encoders that train together may differ only in {', '.join(PENALTY_WEIGHTS)}.")
    rows = _joined(np.asarray(X), unlabelled)
    scaling = fit_scaling(rows, specs[0].scaling)
    rows = scaling.apply(rows).astype(np.float32, copy=False)
    shares = _shares(specs[0], rows, len(X), labels)

    inputs = [shares] * len(specs)
    depths: list[list[list[Layer]]] = []  # by depth, grid point and column
    for depth, hidden in enumerate(specs[0].hidden):
        if depths:
            inputs = [
                list(map(Layer.encode, layers, below))
                for layers, below in zip(depths[-1], inputs, strict=True)
            ]
        depths.append(train_layers(specs, hidden, inputs, seed + depth, device))
    encoders = [
        Encoder(scaling, tuple(map(Column, zip(*point, strict=True)))) for point in zip(*depths, strict=True)
    ]
    probe = rows[np.random.default_rng(seed).permutation(len(rows))[:PROBED_ROWS]]
    return [_fault(spec, encoder, probe) or encoder for spec, encoder in zip(specs, encoders, strict=True)]


def without_weights(spec: EncoderSpec) -> EncoderSpec:
    """What specs must have in common to train together."""
    return msgspec.structs.replace(spec, **dict.fromkeys(PENALTY_WEIGHTS, 0.0))


def _joined(X: np.ndarray, unlabelled: np.ndarray | None) -> np.ndarray:
    if X.ndim != 2 or X.size == 0:
        raise InputError(f"An encoder needs a matrix with at least one row and one feature, not {X.shape}.")
    if unlabelled is not None and len(unlabelled):
        if np.shape(unlabelled)[1:] != X.shape[1:]:
            raise InputError(f"The unlabelled rows have shape {np.shape(unlabelled)}, the others {X.shape}.")
        X = np.concatenate([X, unlabelled])
    if not np.isfinite(X).all():
        raise InputError("The features hold NaN or infinity, which an encoder cannot learn from.")
    return X


def _shares(
    spec: EncoderSpec, rows: np.ndarray, labelled: int, labels: np.ndarray | None
) -> list[np.ndarray]:
    if spec.columns == "one":
        return [np.ascontiguousarray(rows)]
    if labels is None or len(labels) != labelled:
        raise InputError("One column per class needs a label for each row.")
    shares = [rows[:labelled][np.asarray(labels) == label] for label in np.unique(labels)]
    return shares if labelled == len(rows) else [*shares, rows[labelled:]]


def _fault(spec: EncoderSpec, encoder: Encoder, probe: np.ndarray) -> TrainingError | None:
    suspects = [name for name in MODEL_SETTINGS[spec.kind] if name in (*PENALTY_WEIGHTS, "noise")]
    settings = [f"{name} (now {getattr(spec, name):g})" for name in suspects]
    remedy = f"Bring {' or '.join([*settings, 'learning_rate'])} closer to zero."
    with np.errstate(all="ignore"):  # weights may have overflowed
        spread = np.ptp(encoder.encode(probe), axis=0).max()
    if spread < COLLAPSED_SPREAD * np.ptp(probe, axis=0).max():
        return TrainingError(f"The {spec.kind} encoder collapsed: every row gets the same code. {remedy}")
    if any(_has_diverged(layer) for column in encoder.columns for layer in column.layers):
        return TrainingError(f"The {spec.kind} encoder diverged: its reconstructions grew worse. {remedy}")
    return None


def _has_diverged(layer: Layer) -> bool:
    """Training starts near the loss of predicting the mean row, so a loss well above that is a failure."""
    first, last = layer.history.reconstruction[[0, -1]]
    return not (last <= first + 0.01 * layer.weights.shape[1] and np.isfinite(layer.weights).all())
