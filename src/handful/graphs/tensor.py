"""The stand-in for an array: NumPy's operators, methods and indexing, recorded as ONNX nodes."""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partialmethod
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from handful.graphs.recorder import Recorder

Array: TypeAlias = np.ndarray | Any  # or the Tensor that stands for one
Size: TypeAlias = int | Any  # or a Tensor, where it depends on the image
Dims = tuple[int | None, ...]  # None where the length depends on the image

FUNCTIONS: dict[Any, Callable[..., Any]] = {}  # by NumPy's function or ufunc
current: ContextVar["Recorder"] = ContextVar("recorder")
_END = 2**62


class Tensor(NDArrayOperatorsMixin):
    def __init__(self, name: str, dtype: DTypeLike, dims: Dims) -> None:
        self.name, self.dtype, self.dims = name, np.dtype(dtype), dims

    @property
    def ndim(self) -> int:
        return len(self.dims)

    @property
    def shape(self) -> tuple[Size, ...]:
        lengths = node("Shape", self) if None in self.dims else None
        return tuple(
            node("Gather", lengths, axis) if known is None else known for axis, known in enumerate(self.dims)
        )

    @property
    def size(self) -> Size:
        return math.prod(self.shape)

    @property
    def T(self) -> "Tensor":
        return self.transpose(*reversed(range(self.ndim)))

    def __len__(self) -> int:
        if self.dims[0] is None:
            raise TypeError("This length depends on the image; use shape[0].")
        return self.dims[0]

    def __iter__(self) -> Any:
        return (self[row] for row in range(len(self)))

    def _has_no_value(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("A tensor has no value while it is traced.")

    __bool__ = __array__ = _has_no_value
    __hash__ = None  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, out: Any = None) -> Any:
        """`out` is only ever a way to spare a copy, so it is passed over."""
        if method != "__call__" or ufunc not in FUNCTIONS:
            return NotImplemented
        kinds = [type(each) if type(each) in (int, float) else _dtype_of(each) for each in inputs]
        dtypes = ufunc.resolve_dtypes((*kinds, None))
        return FUNCTIONS[ufunc](*map(as_tensor, inputs, dtypes))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return FUNCTIONS[function](*arguments, **options) if function in FUNCTIONS else NotImplemented

    def __round__(self) -> "Tensor":
        return node("Round", self).astype(np.int64)

    def __floor__(self) -> "Tensor":
        return node("Floor", self).astype(np.int64)

    def __ceil__(self) -> "Tensor":
        return node("Ceil", self).astype(np.int64)

    def astype(self, dtype: DTypeLike) -> "Tensor":
        wanted = np.dtype(dtype)
        return self if wanted == self.dtype else node("Cast", self, to=wanted)

    def reshape(self, *shape: Any) -> "Tensor":
        sizes = shape[0] if isinstance(shape[0], tuple) else shape
        if not is_traced(*sizes):
            return node("Reshape", self, vector(sizes))
        dims = tuple(None if isinstance(size, Tensor) or size < 0 else int(size) for size in sizes)
        return node("Reshape", self, vector(sizes), dims=dims)

    def ravel(self) -> "Tensor":
        return self.reshape(-1)

    def transpose(self, *axes: int) -> "Tensor":
        return node("Transpose", self, perm=axes)

    def _as_function(self, function: Any, *arguments: Any, **options: Any) -> Any:
        return FUNCTIONS[function](self, *arguments, **options)

    argmax = partialmethod(_as_function, np.argmax)
    clip = partialmethod(_as_function, np.clip)
    max = partialmethod(_as_function, np.max)
    mean = partialmethod(_as_function, np.mean)
    min = partialmethod(_as_function, np.min)
    std = partialmethod(_as_function, np.std)
    sum = partialmethod(_as_function, np.sum)
    take = partialmethod(_as_function, np.take)

    def __getitem__(self, index: Any) -> "Tensor":
        """Slices with a positive step, None, an ellipsis, whole numbers, and one array of places."""
        parts = index if isinstance(index, tuple) else (index,)
        unnamed = self.ndim - sum(part is not None and part is not ... for part in parts)
        result, axis = self, 0
        for part in parts:
            if part is ...:
                axis += unnamed
            elif part is None:
                result, axis = node("Unsqueeze", result, [axis]), axis + 1
            elif isinstance(part, slice):
                result, axis = result._sliced(part, axis), axis + 1
            else:
                places = as_tensor(np.flatnonzero(part) if _dtype_of(part) == np.bool_ else part)
                result, axis = node("Gather", result, places, axis=axis), axis + places.ndim
        return result

    def _sliced(self, part: slice, axis: int) -> "Tensor":
        if part.start is None and part.stop is None and part.step is None:
            return self
        bounds = [0 if part.start is None else part.start, _END if part.stop is None else part.stop]
        known = self.dims[axis]
        is_fixed = known is not None and not is_traced(*bounds)
        dims = (*self.dims[:axis], len(range(known or 0)[part]) if is_fixed else None, *self.dims[axis + 1 :])
        return node("Slice", self, *(vector([each]) for each in bounds), [axis], [part.step or 1], dims=dims)


def _dtype_of(values: Any) -> np.dtype:
    return values.dtype if isinstance(values, Tensor) else np.asarray(values).dtype


def as_tensor(values: Any, dtype: DTypeLike | None = None) -> Tensor:
    if isinstance(values, Tensor):
        return values if dtype is None else values.astype(dtype)
    array = np.asarray(values, dtype)
    return Tensor(current.get().constant(array), array.dtype, array.shape)


def vector(sizes: Sequence[Size]) -> Tensor:
    """Whole numbers, of which some may be tensors, as one int64 tensor."""
    if not is_traced(*sizes):
        return as_tensor(sizes, np.int64)
    return node("Concat", *(as_tensor(size, np.int64)[None] for size in sizes), axis=0)


def node(operator: str, *inputs: Any, dims: Dims | None = None, **attributes: Any) -> Tensor:
    """Record an operator that has one output. `dims` are for where ONNX cannot infer them."""
    (output,) = current.get().record(operator, inputs, 1, **attributes)
    return output if dims is None else Tensor(output.name, output.dtype, dims)


def is_traced(*values: object) -> bool:
    return any(isinstance(each, Tensor) for each in values)
