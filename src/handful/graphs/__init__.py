"""Turns NumPy code into ONNX graphs, so that `predict` and an exported file share one definition.

A `Tensor` stands in for an array, and records what is done to it. Code that is to be traced branches with
`when`, loops with `concatenated`, and never writes into an array or asks Python for a tensor's value.
"""

from handful.graphs import functions  # noqa: F401 (it registers NumPy's functions with Tensor)
from handful.graphs.control import arange, concatenated, replaced_rows, required, take, when
from handful.graphs.running import run_as_graph
from handful.graphs.tensor import Array, Size, Tensor, is_traced

__all__ = [
    "Array",
    "Size",
    "Tensor",
    "arange",
    "concatenated",
    "is_traced",
    "replaced_rows",
    "required",
    "run_as_graph",
    "take",
    "when",
]
