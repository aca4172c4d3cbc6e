"""Runs a backbone: on a processor from a graph exported once, and on any other device through PyTorch."""

import functools
import hashlib
import os
import tempfile
import threading
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from handful.errors import HandfulError
from handful.features.backbone.weights import Backbone, folder_of
from handful.features.cache import all_finite, cache_folder
from handful.features.registry import backbone_views
from handful.runtime import progress
from handful.runtime.files import scratch_beside
from handful.runtime.threads import affordable_threads

if TYPE_CHECKING:
    from handful.features.backbone.network import Network

Runner = Callable[[np.ndarray], dict[str, np.ndarray]]
PATCHES_VERSION = 1
_loading = threading.Lock()


def cache_key(backbone: Backbone, by_patch: bool = False) -> str:
    if by_patch:
        return f"{backbone.sha256[:32]}-patches-v{PATCHES_VERSION}"
    outputs = repr([(view.name, view.version) for view in backbone_views()])
    return f"{backbone.sha256[:32]}-{backbone.size}-{zlib.crc32(outputs.encode()):08x}"


def runner_for(backbone: Backbone, device: str, local_copy: Path | None, by_patch: bool = False) -> Runner:
    """A thread-safe function from uint8 (n, rows, columns, 3) to the outputs of a `network`'s class."""
    with _loading:
        run = _load(backbone, device, local_copy, cache_key(backbone, by_patch), by_patch)

    def run_checked(images: np.ndarray) -> dict[str, np.ndarray]:
        views = run(images)
        if not all_finite(views):  # No 8-bit image can be the cause, so the next would fare no better.
            on_gpu = "" if device == "cpu" else f"Try --device cpu, in case {device} is at fault. Otherwise: "
            raise HandfulError(
                f"The backbone {backbone.name} gives values that are not finite. {on_gpu}"
                "Its weights are unsound, so fit with a new copy of it or with another --backbone."
            )
        return views

    return run_checked


@functools.lru_cache(maxsize=5)
def _load(backbone: Backbone, device: str, local_copy: Path | None, key: str, by_patch: bool) -> Runner:
    folder = cache_folder(os.environ.get("HANDFUL_GRAPHS"), "graphs")
    if device == "cpu":
        for graph in _sound_graphs(folder, key):
            with suppress(*_graph_errors()):  # one that was made for a newer ONNX Runtime
                return _graph_runner(graph)

    with progress.task(f"Preparing {backbone.short_name}", None):
        weights = folder_of(backbone, local_copy)
        from torch.onnx import OnnxExporterError

        from handful.features.backbone.network import build_network

        network = build_network(backbone, weights, device, by_patch)
        if device != "cpu":
            return network.run
        failures: tuple[type[Exception], ...] = (OnnxExporterError, OSError, *_graph_errors())
        try:
            return _exported_runner(network, backbone, folder, key)
        except failures as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            warnings.warn(
                f"{backbone.short_name} could not be exported for ONNX Runtime ({cause}), "
                "so it runs on PyTorch, which is slower.",
                stacklevel=1,
            )
            return network.run


def _graph_name(key: str, contents: Path) -> str:
    """A graph is named by its contents, since a damaged one may still run and give wrong values."""
    with contents.open("rb") as file:
        return f"{key}-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}.onnx"


def _sound_graphs(folder: Path, key: str) -> list[Path]:
    """Also deletes the damaged ones. The folder may be the user's, so only names of our form are touched."""
    sound = []
    with suppress(OSError):
        for graph in list(folder.glob(f"{key}-{'[0-9a-f]' * 32}.onnx")):
            with suppress(OSError):  # it is another user's, or another run has just deleted it
                if graph.name == _graph_name(key, graph):
                    sound.append(graph)
                else:
                    graph.unlink()
    return sound


def _exported_runner(network: "Network", backbone: Backbone, folder: Path, key: str) -> Runner:
    from handful.features.backbone.network import export_graph

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with scratch_beside(folder / "graph.onnx") as scratch:
            scratch.touch()
            export_graph(network, backbone.size, scratch)
            return _graph_runner(scratch.replace(folder / _graph_name(key, scratch)))
    except OSError as error:
        warnings.warn(
            f"The graph of {backbone.short_name} cannot be kept in {folder} ({error.strerror}), so every run "
            "prepares it again. Set HANDFUL_GRAPHS to a folder that can be written.",
            stacklevel=1,
        )
    with tempfile.TemporaryDirectory() as temporary:
        export_graph(network, backbone.size, graph := Path(temporary, "graph.onnx"))
        return _graph_runner(graph)


def _graph_errors() -> tuple[type[Exception], ...]:
    """What ONNX Runtime raises for a graph that it cannot run. They share no base class."""
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    return errors.Fail, errors.InvalidGraph, errors.NotImplemented


def _graph_runner(graph: Path) -> Runner:
    import onnxruntime

    # For a program that imported it before handful could set the variable, and for older Windows builds.
    onnxruntime.disable_telemetry_events()

    def opened(threads: int) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = 4
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    # Many images are spread over the cores, and so have one thread each. A lone batch has them all.
    sessions = {affordable_threads(): opened(affordable_threads())}
    names = [output.name for output in next(iter(sessions.values())).get_outputs()]

    def run(images: np.ndarray) -> dict[str, np.ndarray]:
        with _loading:
            if (threads := affordable_threads()) not in sessions and graph.exists():
                sessions[threads] = opened(threads)
            session = sessions.get(threads) or sessions[min(sessions)]
        outputs: list[Any] = [session.run(None, {"images": image[None]}) for image in images]
        return dict(zip(names, map(np.concatenate, zip(*outputs, strict=True)), strict=True))

    return run
