"""Runs graphs with ONNX Runtime."""

import functools
import hashlib
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from handful.graphs.store import keep_graph, sound_graphs
from handful.graphs.tensor import Array, Tensor, is_traced

Function = TypeVar("Function", bound=Callable[..., Array])
MOST_VARIANTS = 64
_opening = threading.Lock()


def open_session(graph: Path | bytes, threads: int = 1, keeps_memory: bool = True) -> Any:
    import onnxruntime

    # For a program that imported it before handful could set the variable, and for older Windows builds.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = options.enable_mem_pattern = keeps_memory
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def graph_errors() -> tuple[type[Exception], ...]:
    """What ONNX Runtime raises for a graph that it cannot run. They share no base class."""
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    return (
        errors.Fail,
        errors.InvalidGraph,
        errors.NotImplemented,
        errors.InvalidArgument,
        errors.RuntimeException,
    )


def run_as_graph(*free_axes: int) -> Callable[[Function], Function]:
    """Have a function of arrays run in ONNX Runtime, off the interpreter's lock. Tensors trace it as it is.

    Its first arguments are the graph's inputs, each with so many leading axes of any length. The others must
    be hashable, and each set of them has a graph of its own.
    """

    def decorated(function: Function) -> Function:
        @functools.wraps(function)
        def run(*arguments: Any) -> Array:
            if is_traced(*arguments):
                return function(*arguments)
            arrays = [np.asarray(each, order="C") for each in arguments[: len(free_axes)]]
            kinds = tuple(
                (each.dtype.str, (None,) * free + each.shape[free:])
                for each, free in zip(arrays, free_axes, strict=True)
            )
            with _opening:
                session = _session_for(function, kinds, arguments[len(free_axes) :])
            try:
                return session.run(None, {f"input{at}": each for at, each in enumerate(arrays)})[0]
            except graph_errors() as error:
                if "bad_alloc" in str(error) or "bad allocation" in str(error):
                    raise MemoryError from error
                raise

        return cast(Function, run)

    return decorated


@functools.lru_cache(maxsize=MOST_VARIANTS)
def _session_for(function: Callable[..., Array], kinds: tuple[Any, ...], settings: tuple[Any, ...]) -> Any:
    """Its graph is kept on disk, since the library that traces it takes long to import."""
    variant = hashlib.sha256(pickle.dumps((_source_digest(), function.__module__, kinds, settings)))
    key = f"{function.__name__.strip('_')}-{variant.hexdigest()[:16]}"
    # An arena would hold on to the memory of the largest image.
    keeps_memory = all(dims.count(None) < 2 for _, dims in kinds)
    for graph in sound_graphs(key):
        return open_session(graph, keeps_memory=keeps_memory)

    from handful.graphs.tracing import trace

    inputs = [Tensor(f"input{at}", *kind) for at, kind in enumerate(kinds)]
    traced = trace(lambda *tensors: {"output": function(*tensors, *settings)}, inputs).SerializeToString()
    with suppress(OSError):
        keep_graph(key, lambda path: path.write_bytes(traced))
    return open_session(traced, keeps_memory=keeps_memory)


@functools.cache
def _source_digest() -> bytes:
    """Of all the code that can have a part in such a graph."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for folder in ("graphs", "images", "features"):
        for file in sorted((package / folder).glob("*.py")):
            digest.update(file.read_bytes())
    return digest.digest()
