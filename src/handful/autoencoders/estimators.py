"""The encoders as scikit-learn transformers.

They take any numeric matrix. Each class is a dataclass, so that its constructor only stores its arguments.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from handful.autoencoders.fitting import fit_encoder
from handful.autoencoders.spec import EncoderSpec, parse_encoder
from handful.errors import InputError

DEFAULT = EncoderSpec("plain")
FLOATS = [np.float64, np.float32]


class EncoderEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """What single layers, stacks and columns have in common.

    Attributes
    ----------
    encoder_ : Encoder
        The fitted scaling and layers, as plain arrays.
    loss_history_ : ndarray
        The objective of the top layer, averaged over columns, every 25 steps.
    n_steps_ : int
        The steps that the top layer was trained for.
    """

    def _recipe(self) -> tuple[EncoderSpec, "SingleLayer"]:
        """What to train, and the innermost estimator, which holds the seed and the device."""
        raise NotImplementedError

    def _needs_labels(self) -> bool:
        return False

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, unlabelled: ArrayLike | None = None) -> Self:
        """Train on the rows of `X` and `unlabelled`. Only per-class columns look at `y`."""
        spec, layer = self._recipe()
        labels = extra = None
        if self._needs_labels():
            rows, labels = validate_data(self, X, y, dtype=FLOATS)
            check_classification_targets(labels)
            self.classes_ = np.unique(labels)
        else:
            rows = validate_data(self, X, dtype=FLOATS)
        if unlabelled is not None:
            extra = validate_data(self, unlabelled, dtype=FLOATS, reset=False)
        seed = int(check_random_state(layer.random_state).randint(2**31 - 1))

        self.encoder_ = fit_encoder(spec, rows, labels, extra, seed, layer.device)
        histories = [column.layers[-1].history for column in self.encoder_.columns]
        self.loss_history_ = np.mean([history.objective for history in histories], axis=0)
        self.n_steps_ = int(histories[0].steps[-1])
        self._n_features_out = self.encoder_.code_size
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The hidden units' activations, in [0, 1]."""
        rows = self._checked(X)
        return self.encoder_.transform(rows)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Decode activations to rows in the units of the training data."""
        check_is_fitted(self)
        codes = check_array(X, dtype=FLOATS)
        if codes.shape[1] != self._n_features_out:
            raise InputError(f"These codes have {codes.shape[1]} values, not {self._n_features_out}.")
        return self.encoder_.inverse_transform(codes)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Minus each row's mean squared reconstruction error, under its best column. Outliers score low."""
        rows = self._checked(X)
        scores: np.ndarray = -self.encoder_.reconstruction_errors(rows).min(axis=1)
        return scores

    def score(self, X: ArrayLike, y: ArrayLike | None = None) -> float:
        """The mean of `score_samples`, so that a search without labels has something to maximise."""
        return float(self.score_samples(X).mean())

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows: np.ndarray = validate_data(self, X, dtype=FLOATS, reset=False)
        return rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.target_tags.required = self._needs_labels()
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class SingleLayer(EncoderEstimator):
    """The parameters that every model has.

    Parameters
    ----------
    hidden : int
        The number of hidden units.
    scaling : {"auto", "shared", "per-feature"}
        Whether one range or each feature's own maps the inputs to [0, 1]. "auto" shares it among pixels.
    max_steps, batch_size, learning_rate
        Of Adam. Training usually ends on a plateau well before `max_steps`. The default rate is the
        model's own, lowered for wide layers.
    tolerance : float
        A plateau is a stretch that adds less than this share to the fall in loss so far. 0 never stops.
    precision : {"auto", "float32"}
        "auto" multiplies matrices in bfloat16 where that is faster. Weights are always float32.
    device : str
        "cpu", "auto", or a PyTorch device such as "cuda".
    """

    kind: ClassVar[str]
    hidden: int = field(default=DEFAULT.hidden[0], kw_only=False)
    scaling: str = DEFAULT.scaling
    max_steps: int = DEFAULT.max_steps
    batch_size: int = DEFAULT.batch_size
    learning_rate: float | None = DEFAULT.learning_rate
    tolerance: float = DEFAULT.tolerance
    precision: str = DEFAULT.precision
    random_state: int | np.random.RandomState | None = None
    device: str = "cpu"

    def _recipe(self) -> tuple[EncoderSpec, "SingleLayer"]:
        return self._spec([self.hidden]), self

    def _spec(self, hidden: ArrayLike) -> EncoderSpec:
        settings = {
            name: value
            for name, value in self.get_params().items()
            if name not in ("hidden", "random_state", "device") and value is not None
        }
        spec = parse_encoder(self.kind, None, np.atleast_1d(hidden).tolist(), settings)
        assert spec is not None
        return spec


@dataclass(repr=False, eq=False, kw_only=True)
class Autoencoder(SingleLayer):
    """A sigmoid autoencoder under cross-entropy. With `tied`, the decoder is the encoder's transpose."""

    kind = "plain"
    tied: bool = DEFAULT.tied


@dataclass(repr=False, eq=False, kw_only=True)
class DenoisingAutoencoder(Autoencoder):
    """Reconstructs clean rows from corrupted ones (Vincent et al., 2008).

    `noise` is the share of inputs masked, or with `corruption="gaussian"` the standard deviation.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> DenoisingAutoencoder(32, random_state=0).fit_transform(load_digits().data).shape
    (1797, 32)
    """

    kind = "dae"
    corruption: str = DEFAULT.corruption
    noise: float = DEFAULT.noise


@dataclass(repr=False, eq=False, kw_only=True)
class SparseAutoencoder(Autoencoder):
    """Adds `sparsity` times the sum of h, or with `prior="student-t"` of log(1 + h^2)."""

    kind = "sparse"
    prior: str = DEFAULT.prior
    sparsity: float = DEFAULT.sparsity


@dataclass(repr=False, eq=False, kw_only=True)
class ContractiveAutoencoder(Autoencoder):
    """Adds `contraction` (lambda) times the Jacobian's squared Frobenius norm (Rifai et al., 2011)."""

    kind = "cae"
    contraction: float = DEFAULT.contraction


@dataclass(repr=False, eq=False, kw_only=True)
class HigherOrderContractiveAutoencoder(ContractiveAutoencoder):
    """CAE+H: also adds `gamma` times the squared change of the Jacobian under `draws` of N(0, sigma^2)."""

    kind = "cae-h"
    gamma: float = DEFAULT.gamma
    sigma: float = DEFAULT.sigma
    draws: int = DEFAULT.draws


@dataclass(repr=False, eq=False, kw_only=True)
class GeneralizedAutoencoder(ContractiveAutoencoder):
    """GAE (Yang and Sun, 2018): subtracts `mu` times the Jacobian's change relative to the code's length.

    A positive `mu` follows the paper's formula, and a negative one the smoothing that its prose describes.
    """

    kind = "gae"
    mu: float = DEFAULT.mu
    sigma: float = DEFAULT.sigma
    draws: int = DEFAULT.draws


@dataclass(repr=False, eq=False, kw_only=True)
class RBM(SingleLayer):
    """A Bernoulli restricted Boltzmann machine, trained by persistent contrastive divergence.

    The chains' `visible` units are "sampled" or keep their "mean". "auto" samples them for near-binary data.
    """

    kind = "rbm"
    visible: str = DEFAULT.visible


@dataclass(repr=False, eq=False)
class Stacked(EncoderEstimator):
    """Layers like `estimator`, of the sizes in `hidden`, each trained on the codes of the one below.

    To mix kinds of layer, put them in a `Pipeline`.
    """

    estimator: EncoderEstimator
    hidden: tuple[int, ...] = (400, 300)

    def _recipe(self) -> tuple[EncoderSpec, SingleLayer]:
        spec, layer = _recipe_of(self.estimator)
        return msgspec.structs.replace(spec, hidden=layer._spec(self.hidden).hidden), layer

    def _needs_labels(self) -> bool:
        return isinstance(self.estimator, EncoderEstimator) and self.estimator._needs_labels()


@dataclass(repr=False, eq=False)
class MultiColumn(EncoderEstimator):
    """One `estimator` per class, trained on that class alone, with their codes joined (Potapov et al.).

    `estimator` may be `Stacked`. Columns follow `classes_`; unlabelled rows train one more, which comes last.
    """

    estimator: EncoderEstimator

    def _recipe(self) -> tuple[EncoderSpec, SingleLayer]:
        spec, layer = _recipe_of(self.estimator)
        return msgspec.structs.replace(spec, columns="per-class"), layer

    def _needs_labels(self) -> bool:
        return True


def _recipe_of(estimator: object) -> tuple[EncoderSpec, SingleLayer]:
    if not isinstance(estimator, EncoderEstimator):
        raise InputError(f"estimator must be one of handful's autoencoders or its RBM, not {estimator!r}.")
    return estimator._recipe()
