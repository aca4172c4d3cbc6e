"""Each function is run twice, by NumPy and as a graph, on arrays whose size the graph does not know."""

import math

import numpy as np
import onnx
import pytest

from handful.graphs import Tensor, arange, concatenated, replaced_rows, run_as_graph, running, take, when
from handful.graphs.tracing import trace

TABLE = np.arange(40.0).reshape(10, 4)
FUNCTIONS = {
    "promotion": lambda x: (x * 100).astype(np.int64) / 7 + x * np.float32(2) - 1,
    "weak scalars": lambda x: np.maximum(0.5, x) ** 2 / 3,
    "floor division": lambda x: (np.rint(20 * x).astype(np.int64) - 10) // 3 % 4,
    "slices": lambda x: x[1:-1, ::2, None][..., 0][-2],
    "traced bounds": lambda x: x[x.shape[0] // 2 :, : x.shape[1] - 1],
    "places": lambda x: x[np.array([2, 0])][:, x.argmax(axis=1)],
    "reductions": lambda x: np.stack([x.std(), x.mean((0, 1)), x.max(), np.linalg.norm(x, axis=1).min()]),
    "medians": lambda x: np.median(x, axis=0) + np.median(x) + np.median(x[1:]),
    "median of levels": lambda x: np.median((255 * x).astype(np.uint8), axis=0),
    "quantile": lambda x: np.quantile(x, 0.4, axis=1, method="lower"),
    "ties keep their order": lambda x: np.argsort(-np.rint(3 * x).ravel(), kind="stable"),
    "where": lambda x: np.where((x > 0.3) & ~(x > 0.6), x, -1).clip(-0.5, 0.5),
    "rounding": lambda x: np.stack(
        [round(x.shape[0] / 2), math.ceil(x.shape[0] / 4), math.floor(x.size / 7)]
    ),
    "tables": lambda x: take(TABLE, arange(x.shape[0])) @ TABLE[0],
    "branch": lambda x: when(x.shape[0] > 5, lambda: [x[:2]], lambda: [x.T])[0],
    "loop": lambda x: concatenated(x.shape[0], lambda row: [x[row : row + 1, : row + 1]], axis=1)[0],
    "rows": lambda x: replaced_rows(x[:1], x[:1, 0] * 0 + x.shape[0] > 5, lambda rows: -x[:1][rows]),
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_graph_gives_numpys_values_and_type(function):
    graph = trace(lambda x: {"y": function(x)}, [Tensor("x", np.float32, (None, None))])
    onnx.checker.check_model(graph, full_check=True)
    session = running.open_session(graph.SerializeToString())
    for shape in ((5, 7), (8, 9)):
        x = np.random.default_rng(0).random(shape, np.float32)
        np.testing.assert_allclose(session.run(None, {"x": x})[0], function(x), 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize("function", [lambda x: x if x.max() > 0 else -x, np.asarray, np.fft.fft, len])
def test_what_cannot_be_traced_is_an_error_and_never_a_constant(function):
    with pytest.raises(TypeError):
        trace(lambda x: {"y": function(x)}, [Tensor("x", np.float32, (None,))])


@run_as_graph(1)
def scaled(values, factor):
    return values * factor


def test_a_kept_graph_spares_tracing_unless_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDFUL_GRAPHS", str(tmp_path))
    assert scaled(np.ones(2), 3).tolist() == [3, 3]
    (graph,) = tmp_path.iterdir()
    running._session_for.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr("handful.graphs.tracing.trace", None)
        assert scaled(np.ones(1), 3).tolist() == [3]
    graph.write_bytes(graph.read_bytes().replace(np.float64(3).tobytes(), np.float64(4).tobytes()))
    running._session_for.cache_clear()
    assert scaled(np.ones(1), 3).tolist() == [3] and scaled(np.ones(1), 5).tolist() == [5]


def test_a_folder_that_cannot_be_written_stops_nothing(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HANDFUL_GRAPHS", str(tmp_path / "file"))
    assert scaled(np.ones(1), 7).tolist() == [7]
