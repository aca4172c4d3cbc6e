"""Rewrites a network's graph so that its large matrix products run in 8-bit integers.

A transformer's activations have a few huge channels, which would leave the others a handful of levels. Each
product therefore first spreads them over their neighbours by a Hadamard rotation, which its weights undo
(Ashkboos et al., 2024, QuaRot). That needs no sample images, and only standard operators.
"""

import functools

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

LEAST_WIDTH = 128  # a narrower product gains nothing
FLOAT_PRODUCTS = 4  # the first block, whose rounding would swamp faint marks on a blank ground
# Sylvester's construction, of order 32. It is its own inverse.
_ROTATION = (functools.reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 5) / 32**0.5).astype(np.float32)
_SHARED = {
    "rotation": _ROTATION,
    "in_blocks": np.array([-1, len(_ROTATION)], np.int64),
    "last_axis": np.array([-1], np.int64),
    "least_peak": np.array(1e-3, np.float32),
}

_ROTATE = """
    shape = Shape(source)
    blocks = Reshape(source, in_blocks)
    rotated = MatMul(blocks, rotation)
    spread = Reshape(rotated, shape)
"""
# In the form that ONNX Runtime fuses into one operator.
_MULTIPLY = """
    bytes, step, zero = DynamicQuantizeLinear({0})
    sums = MatMulInteger(bytes, levels, zero)
    floats = Cast<to = 1>(sums)
    steps = Mul(step, scales)
    {1} = Mul(floats, steps)
"""
_WHOLE = _ROTATE + _MULTIPLY.format("spread", "result")
_BY_TOKEN = f"""{_ROTATE}
    highest = ReduceMax(spread, last_axis)
    peaks = Max(highest, least_peak)
    even = Div(spread, peaks)
    {_MULTIPLY.format("even", "product")}
    result = Mul(product, peaks)
"""


def integer_weights(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """int8 (inputs, outputs) levels, and each output's scale.

    Without VNNI, x86 adds the products of two neighbouring inputs in 16 bits. Keeping each such pair of
    weights within 127 rules out overflow, so that every processor computes the same sums.
    """
    pairs = weights[::2] + weights[1::2]
    scales = np.maximum(np.abs(weights).max(axis=0), np.abs(pairs).max(axis=0)) / 127 + 1e-12
    return np.rint(weights / scales).astype(np.int8), scales.astype(np.float32)


def quantise(model: onnx.ModelProto) -> None:
    """In place."""
    graph = model.graph
    constants = {each.name: each for each in graph.initializer}
    products = [
        node for node in graph.node if node.op_type == "MatMul" and _suits(constants.get(node.input[1]))
    ]
    added = dict(_SHARED)
    replacements = {}
    for node in products[FLOAT_PRODUCTS:]:
        weights, name = numpy_helper.to_array(constants[node.input[1]]), node.output[0]
        # In float64, so that no machine's rounding tips a weight to another level.
        rotated = _ROTATION.astype(np.float64) @ weights.reshape(-1, len(_ROTATION), weights.shape[1])
        added[f"{name}.levels"], added[f"{name}.scales"] = integer_weights(rotated.reshape(weights.shape))
        # A product that widens follows a normalisation. The others meet tokens of very different sizes.
        steps = _WHOLE if weights.shape[0] < weights.shape[1] else _BY_TOKEN
        replacements[name] = _nodes_of(steps, node.input[0], name)
    nodes = [each for node in graph.node for each in replacements.get(node.output[0], [node])]
    constants |= {name: numpy_helper.from_array(values, name) for name, values in added.items()}
    used = {name for node in nodes for name in node.input}
    kept = [values for name, values in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept))


def _suits(weights: onnx.TensorProto | None) -> bool:
    shape = () if weights is None else tuple(weights.dims)
    return len(shape) == 2 and min(shape) >= LEAST_WIDTH and shape[0] % len(_ROTATION) == 0


def _nodes_of(steps: str, source: str, result: str) -> list[onnx.NodeProto]:
    outside = {"source": source, "result": result} | {name: name for name in _SHARED}
    nodes = onnx.parser.parse_graph(f"steps () => () {{ {steps} }}").node
    for node in nodes:
        for names in (node.input, node.output):
            names[:] = [outside.get(name, f"{result}.{name}") for name in names]
    return list(nodes)
