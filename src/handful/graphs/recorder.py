"""Collects the nodes and constants of the graph that is being traced. Only tracing imports it."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from handful.graphs.tensor import Array, Tensor, as_tensor, node

OPSET = 20
IR_VERSION = 9
SMALL, LARGE = 8, 10_000  # values
_code_of = helper.np_dtype_to_tensor_dtype


class Recorder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []  # of the innermost branch or loop
        self.constants: dict[str, np.ndarray] = {}
        self._small: dict[str, onnx.TensorProto] = {}
        self._numbers = itertools.count()

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, values: np.ndarray) -> str:
        """A large one is named by its content, so that two passes of one backbone share its weights."""
        if values.size <= SMALL:  # it may be an axis or a shape, which ONNX looks for only within the branch
            self._small[name := self.new_name()] = numpy_helper.from_array(values)
            self.nodes.append(helper.make_node("Constant", [], [name], value=self._small[name]))
            return name
        if values.dtype == np.float32 and values.size > LARGE and np.abs(values).max() < 2**15:
            halved = values.astype(np.float16)
            if np.array_equal(halved, values):  # as a head's centres are, and the file is half as large
                return node("Cast", halved, to=values.dtype).name
        digest = hashlib.sha256(f"{values.dtype.str}{values.shape}".encode() + values.tobytes())
        self.constants[name := f"c{digest.hexdigest()[:20]}"] = values
        return name

    def record(self, operator: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> list[Tensor]:
        tensors, names = [as_tensor(each) for each in inputs], [self.new_name() for _ in range(outputs)]
        attributes = {
            key: _code_of(each) if isinstance(each, np.dtype) else each for key, each in attributes.items()
        }
        self.nodes.append(helper.make_node(operator, [each.name for each in tensors], names, **attributes))
        kinds = onnx.shape_inference.infer_node_outputs(
            onnx.defs.get_schema(operator, OPSET),
            self.nodes[-1],
            {each.name: info_of(each).type for each in tensors},
            {each.name: self._small[each.name] for each in tensors if each.name in self._small},
        )
        return [described_by(name, kinds[name]) for name in names]

    def branch(self, condition: Tensor, *branches: Callable[[], Sequence[Array]]) -> list[Tensor]:
        graphs, results = {}, []
        for name, branch in zip(("then_branch", "else_branch"), branches, strict=True):
            with self._nested() as nodes:
                results.append([node("Identity", each) for each in branch()])
            graphs[name] = _graph_of(nodes, [], list(map(info_of, results[-1])))
        outputs = []
        for one, other in zip(*results, strict=True):
            dims = tuple(a if a == b else None for a, b in zip(one.dims, other.dims, strict=True))
            outputs.append(Tensor(self.new_name(), one.dtype, dims))
        self.nodes.append(helper.make_node("If", [condition.name], [each.name for each in outputs], **graphs))
        return outputs

    def loop(self, count: Tensor, parts: Callable[[Tensor], Sequence[Array]], axis: int) -> list[Tensor]:
        """Each turn's parts are gathered in sequences, which are then joined along `axis`."""
        turn, goes_on = Tensor(self.new_name(), np.int64, ()), Tensor(self.new_name(), np.bool_, ())
        with self._nested() as nodes:
            made = [as_tensor(each) for each in parts(turn)]
            inputs, outputs = [info_of(turn), info_of(goes_on)], [info_of(node("Identity", goes_on))]
        empty, full = ([self.new_name() for _ in made] for _ in range(2))
        for start, part in zip(empty, made, strict=True):
            before, after, code = self.new_name(), self.new_name(), _code_of(part.dtype)
            self.nodes.append(helper.make_node("SequenceEmpty", [], [start], dtype=code))
            nodes.append(helper.make_node("SequenceInsert", [before, part.name], [after]))
            inputs.append(helper.make_tensor_sequence_value_info(before, code, None))
            outputs.append(helper.make_tensor_sequence_value_info(after, code, None))
        body = _graph_of(nodes, inputs, outputs)
        self.nodes.append(
            helper.make_node("Loop", [count.name, as_tensor(True).name, *empty], full, body=body)
        )
        joined = []
        for sequence, part in zip(full, made, strict=True):
            joined.append(
                Tensor(self.new_name(), part.dtype, (*part.dims[:axis], None, *part.dims[axis + 1 :]))
            )
            self.nodes.append(
                helper.make_node("ConcatFromSequence", [sequence], [joined[-1].name], axis=axis)
            )
        return joined

    @contextmanager
    def _nested(self) -> Iterator[list[onnx.NodeProto]]:
        """Set aside the nodes that are made within the block."""
        outer, self.nodes = self.nodes, []
        try:
            yield self.nodes
        finally:
            self.nodes = outer

    def model(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        graph = _graph_of(self.nodes, inputs, outputs)
        used = _names_read(graph.node)
        graph.initializer.extend(
            numpy_helper.from_array(values, name) for name, values in self.constants.items() if name in used
        )
        return helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="handful",
        )


def info_of(tensor: Tensor) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, _code_of(tensor.dtype), tensor.dims)


def described_by(name: str, kind: onnx.TypeProto) -> Tensor:
    dims = tuple(
        each.dim_value if each.HasField("dim_value") else None for each in kind.tensor_type.shape.dim
    )
    return Tensor(name, helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type), dims)


def _graph_of(
    nodes: Sequence[onnx.NodeProto],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
) -> onnx.GraphProto:
    """Without the nodes that no output needs, since ONNX Runtime would run them."""
    needed, kept = {each.name for each in outputs}, []
    for each in reversed(nodes):
        if needed.intersection(each.output):
            needed |= _names_read([each])
            kept.append(each)
    return helper.make_graph(kept[::-1], "graph", inputs, outputs)


def _names_read(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    names = set()
    for each in nodes:
        names |= set(each.input)
        for attribute in each.attribute:
            names |= _names_read(attribute.g.node)
    return names
