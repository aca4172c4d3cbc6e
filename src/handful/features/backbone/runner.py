"""Runs a backbone: on a processor from a graph exported once, and on any other device through PyTorch."""

import functools
import tempfile
import threading
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from handful.errors import HandfulError, InputError
from handful.features.backbone.weights import Backbone, folder_of
from handful.features.cache import all_finite
from handful.features.registry import backbone_views
from handful.graphs import Array, is_traced
from handful.graphs.running import graph_errors, open_session
from handful.graphs.store import graphs_folder, keep_graph, sound_graphs
from handful.runtime import progress
from handful.runtime.threads import affordable_threads

if TYPE_CHECKING:
    from handful.features.backbone.network import Network

Runner = Callable[[Array], dict[str, Array]]
PATCHES_VERSION = 1
INT8_VERSION = 1
_loading = threading.Lock()


def cache_key(backbone: Backbone, device: str, by_patch: bool = False) -> str:
    """All that decides a backbone's values, down to the kind of device and its precision."""
    if device == "cpu":
        arithmetic = f"-int8-v{INT8_VERSION}" * (backbone.reduced and not by_patch)
    else:
        arithmetic = f"-{device.partition(':')[0]}{'-float16' * (backbone.reduced and not by_patch)}"
    if by_patch:
        return f"{backbone.sha256[:32]}-patches-v{PATCHES_VERSION}{arithmetic}"
    outputs = repr([(view.name, view.version) for view in backbone_views()])
    return f"{backbone.sha256[:32]}-{backbone.size}-{zlib.crc32(outputs.encode()):08x}{arithmetic}"


def runner_for(backbone: Backbone, device: str, local_copy: Path | None, by_patch: bool = False) -> Runner:
    """A thread-safe function from uint8 (n, rows, columns, 3) to the outputs of a `network`'s class."""
    with _loading:
        run = _load(backbone, device, local_copy, cache_key(backbone, device, by_patch), by_patch)

    def run_checked(images: Array) -> dict[str, Array]:
        if is_traced(images) and not isinstance(run, _GraphRunner):
            raise InputError(f"{backbone.short_name} has no ONNX graph. Fit with another --backbone.")
        views = run(images)
        # No 8-bit image can be the cause, so the next would fare no better.
        if not is_traced(images) and not all_finite(views):
            on_gpu = "" if device == "cpu" else f"Try --device cpu, in case {device} is at fault. Otherwise: "
            raise HandfulError(
                f"The backbone {backbone.name} gives values that are not finite. {on_gpu}"
                "Its weights are unsound, so fit with a new copy of it or with another --backbone."
            )
        return views

    return run_checked


@functools.lru_cache(maxsize=6)
def _load(backbone: Backbone, device: str, local_copy: Path | None, key: str, by_patch: bool) -> Runner:
    if device == "cpu":
        for graph in sound_graphs(key):
            with suppress(*graph_errors()):  # one that was made for a newer ONNX Runtime
                return _GraphRunner(graph)

    with progress.task(f"Preparing {backbone.short_name}", None):
        weights = folder_of(backbone, local_copy)
        from torch.onnx import OnnxExporterError

        from handful.features.backbone.network import build_network

        network = build_network(backbone, weights, device, by_patch)
        if device != "cpu":
            return network.run
        failures: tuple[type[Exception], ...] = (OnnxExporterError, OSError, *graph_errors())
        try:
            return _exported_runner(network, backbone, key)
        except failures as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            warnings.warn(
                f"{backbone.short_name} could not be exported for ONNX Runtime ({cause}), "
                "so it runs on PyTorch, which is slower.",
                stacklevel=1,
            )
            return network.run


def _exported_runner(network: "Network", backbone: Backbone, key: str) -> Runner:
    from handful.features.backbone.network import export_graph

    try:
        return _GraphRunner(keep_graph(key, functools.partial(export_graph, network, backbone.size)))
    except OSError as error:
        warnings.warn(
            f"The graph of {backbone.short_name} cannot be kept in {graphs_folder()} ({error.strerror}), so "
            "every run prepares it again. Set HANDFUL_GRAPHS to a folder that can be written.",
            stacklevel=1,
        )
    with tempfile.TemporaryDirectory() as temporary:
        export_graph(network, backbone.size, graph := Path(temporary, "graph.onnx"))
        return _GraphRunner(graph.read_bytes())


class _GraphRunner:
    """Many images are spread over the cores, and so have one thread each. A lone batch has them all."""

    def __init__(self, graph: Path | bytes) -> None:
        self._graph = graph
        threads = affordable_threads()  # under a cap on address space, it falls once the session is open
        self._sessions = {threads: open_session(graph, threads)}
        self._names = [output.name for output in self._sessions[threads].get_outputs()]

    def __call__(self, images: Array) -> dict[str, Array]:
        outputs = [self._run(images[row : row + 1]) for row in range(len(images))]
        return dict(zip(self._names, map(np.concatenate, zip(*outputs, strict=True)), strict=True))

    def _run(self, image: Array) -> Any:
        if is_traced(image):
            from handful.graphs.tracing import inlined

            return inlined(self._graph, image)
        with _loading:
            is_at_hand = isinstance(self._graph, bytes) or self._graph.exists()
            if (threads := affordable_threads()) not in self._sessions and is_at_hand:
                self._sessions[threads] = open_session(self._graph, threads)
            session = self._sessions.get(threads) or self._sessions[min(self._sessions)]
        return session.run(None, {"images": image})
