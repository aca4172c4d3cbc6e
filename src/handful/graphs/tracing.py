"""Makes a graph of a function, and places one graph within another."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import onnx
from onnx import helper, numpy_helper

from handful.graphs.recorder import Recorder, described_by, info_of
from handful.graphs.tensor import Array, Tensor, as_tensor, current


def trace(function: Callable[..., Mapping[str, Array]], inputs: Sequence[Tensor]) -> onnx.ModelProto:
    """`function` takes the `inputs`, and gives the outputs by name."""
    token = current.set(recorder := Recorder())
    try:
        outputs = []
        for name, values in function(*inputs).items():
            tensor = as_tensor(values)
            recorder.nodes.append(helper.make_node("Identity", [tensor.name], [name]))
            outputs.append(info_of(Tensor(name, tensor.dtype, tensor.dims)))
        return recorder.model([info_of(each) for each in inputs], outputs)
    finally:
        current.reset(token)


def inlined(saved: Path | bytes, *inputs: Array) -> list[Tensor]:
    """The outputs of a graph that has no branch or loop, as part of the one being traced."""
    recorder = current.get()
    graph = onnx.load_from_string(saved if isinstance(saved, bytes) else saved.read_bytes()).graph
    names = {each.name: recorder.constant(numpy_helper.to_array(each)) for each in graph.initializer}
    names |= {"": ""} | {
        own.name: as_tensor(given).name for own, given in zip(graph.input, inputs, strict=True)
    }
    for original in graph.node:
        names |= {name: recorder.new_name() for name in original.output if name}
        copy = helper.make_node(
            original.op_type,
            [names[name] for name in original.input],
            [names[name] for name in original.output],
        )
        copy.attribute.extend(original.attribute)
        recorder.nodes.append(copy)
    return [described_by(names[each.name], each.type) for each in graph.output]
