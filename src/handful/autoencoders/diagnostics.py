"""What an encoder has learnt, as numbers.

Each function takes an `Encoder` or a fitted estimator. Derivatives and distances are in scaled inputs,
where the training data span [0, 1].
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from handful.autoencoders.encoder import Column, Encoder


class Fitted(Protocol):
    encoder_: Encoder


class Energy(NamedTuple):
    """The divergence of r(x) - x, as (rows, columns). The condition holds where it is negative."""

    linear_decoder: np.ndarray
    sigmoid_decoder: np.ndarray


def jacobian(model: Encoder | Fitted, row: ArrayLike) -> np.ndarray:
    """The derivative of the whole code by one row's inputs, as (code_size, inputs)."""
    encoder = _encoder(model)
    inputs = encoder.scaling.apply(np.asarray(row)[None])[0]
    return np.vstack([_column_jacobian(column, inputs) for column in encoder.columns])


def jacobian_spectrum(model: Encoder | Fitted, X: ArrayLike) -> np.ndarray:
    """The Jacobian's singular values, largest first, averaged over rows."""
    spectra = [np.linalg.svd(jacobian(model, row), compute_uv=False) for row in np.asarray(X)]
    spectrum: np.ndarray = np.mean(spectra, axis=0)
    return spectrum


def contraction_ratios(
    model: Encoder | Fitted, X: ArrayLike, radii: ArrayLike, directions: int = 8, seed: int = 0
) -> np.ndarray:
    """For each radius t, the mean of |f(x + t u) - f(x)| / t over rows x and random unit vectors u."""
    encoder = _encoder(model)
    inputs = encoder.scaling.apply(np.asarray(X, dtype=float)).repeat(directions, axis=0)
    units = np.random.default_rng(seed).standard_normal(inputs.shape)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    codes = encoder.encode(inputs)
    return np.array(
        [
            np.linalg.norm(encoder.encode(inputs + t * units) - codes, axis=1).mean() / t
            for t in np.ravel(radii)
        ]
    )


def energy_condition(model: Encoder | Fitted, X: ArrayLike) -> Energy:
    """sum_j a_j w_j . v_j - D for each column's first layer, where v_j is w_j if the weights are tied.

    That is Yang and Sun's equation 1, which assumes a linear decoder. With the sigmoid decoder that is
    really trained, each term w_ji v_ji gains the factor r_i (1 - r_i).
    """
    encoder = _encoder(model)
    inputs = encoder.scaling.apply(np.asarray(X))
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


def reconstructions(model: Encoder | Fitted, X: ArrayLike) -> np.ndarray:
    """Rows encoded and decoded again, in their own units."""
    encoder = _encoder(model)
    return encoder.inverse_transform(encoder.transform(np.asarray(X)))


def _encoder(model: Encoder | Fitted) -> Encoder:
    return model if isinstance(model, Encoder) else model.encoder_


def _column_jacobian(column: Column, inputs: np.ndarray) -> np.ndarray:
    derivative: np.ndarray | None = None
    for layer in column.layers:
        inputs = layer.encode(inputs)
        own = (inputs * (1 - inputs))[:, None] * layer.weights
        derivative = own if derivative is None else own @ derivative
    assert derivative is not None
    return derivative
