"""NumPy's functions for tensors: as many of them, and of their options, as the traced code uses."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from handful.graphs.tensor import FUNCTIONS, Tensor, as_tensor, current, node, vector

Axes = int | tuple[int, ...] | None

_OPERATORS = {
    np.absolute: "Abs",
    np.add: "Add",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.floor: "Floor",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
    np.invert: "Not",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.rint: "Round",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.tanh: "Tanh",
}
FUNCTIONS.update({ufunc: partial(node, operator) for ufunc, operator in _OPERATORS.items()})
FUNCTIONS.update(
    {
        np.cbrt: lambda values: values ** (1 / 3),  # of positive values
        np.floor_divide: lambda a, b: node("Div", a - a % b, b),  # of whole numbers
        np.remainder: partial(node, "Mod"),
        np.square: lambda values: values * values,
    }
)


def _implements(function: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda implementation: FUNCTIONS.setdefault(function, implementation)


def _of_one_type(values: Sequence[Any]) -> list[Tensor]:
    dtype = np.result_type(*(each.dtype if isinstance(each, Tensor) else each for each in values))
    return [as_tensor(each, dtype) for each in values]


def _reduced(operator: str, values: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    axes = np.arange(values.ndim) if axis is None else np.atleast_1d(axis)
    return node(operator, values, axes.astype(np.int64), keepdims=keepdims)


FUNCTIONS.update({np.max: partial(_reduced, "ReduceMax"), np.min: partial(_reduced, "ReduceMin")})


@_implements(np.sum)
def _sum(values: Tensor, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    dtype = dtype or (values.dtype if values.dtype.kind == "f" else np.int64)
    return _reduced("ReduceSum", values.astype(dtype), axis, keepdims)


@_implements(np.mean)
def _mean(values: Tensor, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> Tensor:
    dtype = dtype or (values.dtype if values.dtype.kind == "f" else np.float64)
    return _reduced("ReduceMean", values.astype(dtype), axis, keepdims)


@_implements(np.std)
def _std(values: Any, axis: Axes = None) -> Any:
    return np.sqrt(np.square(values - values.mean(axis, keepdims=True)).mean(axis))


@_implements(np.linalg.norm)
def _norm(values: Any, axis: int, keepdims: bool = False) -> Any:
    return np.sqrt(np.square(values).sum(axis, keepdims=keepdims))


@_implements(np.argmax)
def _argmax(values: Tensor, axis: int | None = None) -> Tensor:
    return node("ArgMax", values.ravel() if axis is None else values, axis=axis or 0, keepdims=False)


@_implements(np.clip)
def _clip(values: Any, least: Any, most: Any, out: Any = None) -> Any:
    return np.minimum(np.maximum(values, least), most)


@_implements(np.where)
def _where(condition: Any, chosen: Any, other: Any) -> Tensor:
    return node("Where", condition, *_of_one_type([chosen, other]))


@_implements(np.concatenate)
def _concatenate(parts: Sequence[Any], axis: int = 0, dtype: Any = None) -> Tensor:
    return node("Concat", *_of_one_type([as_tensor(each, dtype) for each in parts]), axis=axis)


@_implements(np.stack)
def _stack(parts: Sequence[Any], axis: int = 0) -> Tensor:
    return node("Concat", *(node("Unsqueeze", each, [axis]) for each in _of_one_type(parts)), axis=axis)


@_implements(np.broadcast_to)
def _broadcast_to(values: Tensor, shape: Sequence[Any]) -> Tensor:
    dims = tuple(None if isinstance(size, Tensor) else size for size in shape)
    return node("Expand", values, vector(shape), dims=dims)


@_implements(np.take)
def _take(values: Any, places: Any, axis: int) -> Tensor:
    return node("Gather", values, as_tensor(places, np.int64), axis=axis)


@_implements(np.take_along_axis)
def _take_along_axis(values: Any, places: Any, axis: int) -> Tensor:
    return node("GatherElements", values, places, axis=axis)


def _ascending(values: Tensor, axis: int) -> list[Tensor]:
    """The values and their places. Equal values keep their order."""
    outputs = current.get().record(
        "TopK", [values, vector([values.shape[axis]])], 2, axis=axis, largest=False
    )
    return [Tensor(each.name, each.dtype, values.dims) for each in outputs]


@_implements(np.sort)
def _sort(values: Tensor, axis: int = -1) -> Tensor:
    return _ascending(values, axis)[0]


@_implements(np.argsort)
def _argsort(values: Tensor, axis: int = -1, kind: str = "stable") -> Tensor:
    return _ascending(values, axis)[1]


@_implements(np.partition)
def _partition(values: Tensor, rank: Any, axis: int) -> Tensor:
    return _ascending(values, axis)[0]


@_implements(np.median)
def _median(values: Tensor, axis: int | None = None) -> Any:
    values, axis = (values.ravel(), 0) if axis is None else (values, axis)
    count = values.shape[axis]
    ordered = _ascending(values if values.dtype.kind == "f" else values.astype(np.float64), axis)[0]
    return (ordered.take((count - 1) // 2, axis) + ordered.take(count // 2, axis)) / 2


@_implements(np.quantile)
def _quantile(values: Tensor, share: float, axis: int, method: str) -> Any:
    assert method == "lower"
    return _ascending(values, axis)[0].take(math.floor(share * (values.shape[axis] - 1)), axis)
