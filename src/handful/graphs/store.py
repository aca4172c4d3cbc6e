"""Keeps graphs between runs. Each is named by its contents, since a damaged one may give wrong values."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from handful.runtime.files import cache_folder, file_digest, scratch_beside


def graphs_folder() -> Path:
    return cache_folder(os.environ.get("HANDFUL_GRAPHS"), "graphs")


def sound_graphs(key: str) -> list[Path]:
    """Also deletes the damaged ones. The folder may be the user's, so only names of our form are touched."""
    sound = []
    with suppress(OSError):
        for graph in list(graphs_folder().glob(f"{key}-{'[0-9a-f]' * 32}.onnx")):
            with suppress(OSError):  # it is another user's, or another run has just deleted it
                if graph.name == _name(key, graph):
                    sound.append(graph)
                else:
                    graph.unlink()
    return sound


def keep_graph(key: str, write: Callable[[Path], object]) -> Path:
    """A folder that cannot be written raises before `write` is called."""
    folder = graphs_folder()
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_beside(folder / "graph.onnx") as scratch:
        scratch.touch()
        write(scratch)
        return scratch.replace(folder / _name(key, scratch))


def _name(key: str, contents: Path) -> str:
    return f"{key}-{file_digest(contents)[:32]}.onnx"
