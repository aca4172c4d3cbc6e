"""What an encoder has learnt, as numbers.

Each function takes an `Encoder`, a fitted estimator, or an `ImageClassifier` with an encoder, for which X may
also be images. The spectrum and the contraction ratio are from Rifai et al. (2011).
Derivatives and distances are in scaled inputs, where the training data span [0, 1].
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from handful.autoencoders.encoder import Column, Encoder
from handful.errors import InputError
from handful.runtime.threads import single_threaded_libraries


class Fitted(Protocol):
    @property
    def encoder_(self) -> Encoder | None: ...


class ContractionRatios(np.ndarray[Any, Any]):
    """An array with a ratio for each of `radii`."""

    radii: np.ndarray | None = None

    @classmethod
    def of(cls, ratios: ArrayLike, radii: ArrayLike) -> Self:
        array = np.asarray(ratios).view(cls)
        array.radii = np.ravel(radii)
        return array

    def __array_wrap__(self, array: Any, context: object = None, return_scalar: bool = False) -> Any:
        """Arithmetic gives plain arrays and numbers."""
        return np.asarray(array)[()]


class Energy(NamedTuple):
    """The divergence of r(x) - x, as (rows, columns). The condition holds where it is negative."""

    linear_decoder: np.ndarray
    sigmoid_decoder: np.ndarray


def jacobian(model: Encoder | Fitted, row: Any) -> np.ndarray:
    """The derivative of the whole code by one row's inputs, as (code_size, inputs)."""
    encoder = _encoder(model)
    inputs = encoder.scaling.apply(_rows(model, [row]))[0]
    return np.vstack([_column_jacobian(column, inputs) for column in encoder.columns])


@single_threaded_libraries()
def jacobian_spectrum(model: Encoder | Fitted, X: Any) -> np.ndarray:
    """The Jacobian's singular values, largest first, averaged over rows."""
    spectra = [np.linalg.svd(jacobian(model, row), compute_uv=False) for row in _rows(model, X)]
    spectrum: np.ndarray = np.mean(spectra, axis=0)
    return spectrum


@single_threaded_libraries()
def contraction_ratios(
    model: Encoder | Fitted, X: Any, radii: ArrayLike, directions: int = 8, seed: int = 0
) -> ContractionRatios:
    """For each radius t, the mean of |f(x + t u) - f(x)| / t over rows x and random unit vectors u."""
    if not np.all(np.greater(radii, 0)):
        raise InputError("Each radius must be above 0.")
    encoder = _encoder(model)
    inputs = encoder.scaling.apply(_rows(model, X).astype(float)).repeat(directions, axis=0)
    units = np.random.default_rng(seed).standard_normal(inputs.shape)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    codes = encoder.encode(inputs)
    moves = (
        np.linalg.norm(encoder.encode(inputs + t * units) - codes, axis=1).mean() / t for t in np.ravel(radii)
    )
    return ContractionRatios.of(list(moves), radii)


def energy_condition(model: Encoder | Fitted, X: Any) -> Energy:
    """sum_j a_j w_j . v_j - D for each column's first layer, where v_j is w_j if the weights are tied.

    That is Yang and Sun's equation 1, which assumes a linear decoder. With the sigmoid decoder that is
    really trained, each term w_ji v_ji gains the factor r_i (1 - r_i).
    """
    encoder = _encoder(model)
    inputs = encoder.scaling.apply(_rows(model, X))
    linear, sigmoid = [], []
    for column in encoder.columns:
        layer = column.layers[0]
        codes = layer.encode(inputs)
        decoded = layer.decode(codes)
        by_input = (codes * (1 - codes)) @ (layer.weights * layer.decoder)
        linear.append(by_input.sum(axis=1))
        sigmoid.append((by_input * decoded * (1 - decoded)).sum(axis=1))
    return Energy(np.column_stack(linear) - inputs.shape[1], np.column_stack(sigmoid) - inputs.shape[1])


def filters(model: Encoder | Fitted) -> np.ndarray:
    """The first layer's weights in every column, one filter a row, the longest first."""
    weights = np.vstack([column.layers[0].weights for column in _encoder(model).columns])
    return weights[np.argsort(-np.linalg.norm(weights, axis=1))]


def reconstructions(model: Encoder | Fitted, X: Any) -> np.ndarray:
    """Rows encoded and decoded again, in their own units."""
    encoder = _encoder(model)
    return encoder.inverse_transform(encoder.transform(_rows(model, X)))


def _encoder(model: Encoder | Fitted) -> Encoder:
    encoder = model if isinstance(model, Encoder) else getattr(model, "encoder_", None)
    if encoder is None:
        raise InputError(
            "The diagnostics need a trained encoder. Give a fitted autoencoder, or handful.load(FILE) of a "
            "model that was fitted with --encoder."
        )
    return encoder


def _rows(model: Encoder | Fitted, X: Any) -> np.ndarray:
    """X as the encoder's inputs. A model that starts from images turns those into rows first."""
    width = len(_encoder(model).scaling.low)
    X = list(X) if isinstance(X, Iterator) else X
    values = np.asarray(X) if hasattr(X, "columns") else X
    shapes = {_numeric_shape(row) for row in values} if np.iterable(values) else {None}
    if hasattr(model, "extract") and any(shape is None or len(shape) != 1 for shape in shapes):
        return np.asarray(model.extract(X))
    if shapes != {(width,)}:
        images = ", or a list of images" if hasattr(model, "extract") else ""
        raise InputError(f"This encoder takes a matrix of one or more rows of {width} values{images}.")
    if not np.isfinite(values).all():
        raise InputError("The rows hold NaN or infinity. Fill those values in, or leave their rows out.")
    return np.asarray(values)


def _numeric_shape(value: Any) -> tuple[int, ...] | None:
    array = np.asarray(value)
    return array.shape if array.dtype.kind in "biuf" else None


def _column_jacobian(column: Column, inputs: np.ndarray) -> np.ndarray:
    derivative: np.ndarray | None = None
    for layer in column.layers:
        inputs = layer.encode(inputs)
        own = (inputs * (1 - inputs))[:, None] * layer.weights
        derivative = own if derivative is None else own @ derivative
    assert derivative is not None
    return derivative
