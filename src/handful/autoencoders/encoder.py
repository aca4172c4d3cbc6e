"""A fitted encoder as plain arrays, applied with NumPy alone."""

import msgspec
import numpy as np

from handful.autoencoders.scaling import Scaling

BLOCK_ROWS = 4096


def sigmoid(z: np.ndarray) -> np.ndarray:
    activation: np.ndarray = 0.5 + 0.5 * np.tanh(0.5 * z)
    return activation


class History(msgspec.Struct, frozen=True):
    """Losses on a fixed sample of the training rows, in nats per row, after each of `steps`."""

    steps: np.ndarray
    objective: np.ndarray
    reconstruction: np.ndarray


class Layer(msgspec.Struct, frozen=True):
    """`h = sigmoid(W x + b)` with `W` of shape (hidden, inputs). Tied layers have no `decoder_weights`."""

    weights: np.ndarray
    hidden_bias: np.ndarray
    visible_bias: np.ndarray
    decoder_weights: np.ndarray | None
    history: History

    @property
    def decoder(self) -> np.ndarray:
        return self.weights if self.decoder_weights is None else self.decoder_weights

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        return sigmoid(inputs @ self.weights.T + self.hidden_bias)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        return sigmoid(codes @ self.decoder + self.visible_bias)


class Column(msgspec.Struct, frozen=True):
    """A stack of layers, from the input up."""

    layers: tuple[Layer, ...]

    def encode(self, inputs: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            inputs = layer.encode(inputs)
        return inputs

    def decode(self, codes: np.ndarray) -> np.ndarray:
        for layer in reversed(self.layers):
            codes = layer.decode(codes)
        return codes


class Encoder(msgspec.Struct, frozen=True):
    """Scales rows to [0, 1] and joins the codes of its columns."""

    scaling: Scaling
    columns: tuple[Column, ...]

    @property
    def code_size(self) -> int:
        return sum(len(column.layers[-1].weights) for column in self.columns)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Turn (n, inputs) rows into (n, code_size) codes in [0, 1], as float32 if that holds the input."""
        blocks = (X[start : start + BLOCK_ROWS] for start in range(0, max(len(X), 1), BLOCK_ROWS))
        dtype = np.result_type(X.dtype, np.float32)
        return np.concatenate([self.encode(self.scaling.apply(block)).astype(dtype) for block in blocks])

    def encode(self, scaled: np.ndarray) -> np.ndarray:
        return np.concatenate([column.encode(scaled) for column in self.columns], axis=1)

    def inverse_transform(self, codes: np.ndarray) -> np.ndarray:
        """Decode to the input's units. Of several columns, the one that best reproduces its code speaks."""
        best = np.zeros((len(codes), len(self.scaling.low)))
        least_drift = np.full(len(codes), np.inf)
        for column, code in zip(self.columns, np.hsplit(codes, len(self.columns)), strict=True):
            decoded = column.decode(code)
            drift = np.square(column.encode(decoded) - code).sum(axis=1)
            better = drift < least_drift
            best[better], least_drift[better] = decoded[better], drift[better]
        return self.scaling.undo(best)

    def reconstruction_errors(self, X: np.ndarray) -> np.ndarray:
        """Mean squared error per row and column, in scaled units, against the unclipped row."""
        inputs, target = self.scaling.apply(X), self.scaling.apply(X, margin=1e9)
        decoded = (column.decode(column.encode(inputs)) for column in self.columns)
        return np.column_stack([np.square(rows - target).mean(axis=1) for rows in decoded])
