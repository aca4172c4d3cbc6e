"""Runs a backbone: on a processor from a graph exported once, and on any other device through PyTorch."""

import functools
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from handful import progress
from handful.features.backbone.weights import Backbone, folder_of
from handful.output import replacing

VERSION = 1  # of the network's outputs; it is part of every cache key
Runner = Callable[[np.ndarray], dict[str, np.ndarray]]
_loading = threading.Lock()


def cache_key(backbone: Backbone) -> str:
    return f"{backbone.sha256[:32]}-{backbone.size}-v{VERSION}"


def runner_for(backbone: Backbone, device: str, local_copy: Path | None) -> Runner:
    """A thread-safe function from uint8 (n, size, size, 3) to the backbone's views, each (n, values)."""
    with _loading:
        return _load(backbone, device, local_copy)


@functools.lru_cache(maxsize=4)
def _load(backbone: Backbone, device: str, local_copy: Path | None) -> Runner:
    folder = os.environ.get("HANDFUL_GRAPHS") or platformdirs.user_cache_path("handful") / "graphs"
    graph = Path(folder) / f"{cache_key(backbone)}.onnx"
    if device == "cpu" and graph.exists():
        with suppress(Exception):  # a damaged graph is exported again
            return _graph_runner(graph)

    with progress.task(f"Preparing {backbone.short_name}", None):
        weights = folder_of(backbone, local_copy)
        from handful.features.backbone.network import build_network, export_graph

        network = build_network(backbone, weights, device)
        if device == "cpu":
            # With a full disk, or an architecture that does not export, PyTorch gives the same values.
            with suppress(Exception):
                graph.parent.mkdir(parents=True, exist_ok=True)
                with replacing(graph) as scratch:
                    export_graph(network, backbone.size, scratch)
                return _graph_runner(graph)
        return network.run


def _graph_runner(graph: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # images are spread over the cores instead
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]

    def run(images: np.ndarray) -> dict[str, np.ndarray]:
        outputs: list[Any] = [session.run(None, {"images": image[None]}) for image in images]
        return dict(zip(names, map(np.concatenate, zip(*outputs, strict=True)), strict=True))

    return run
