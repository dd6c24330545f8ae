"""ONNX's standard backend interface, over `stoker.Module`. It needs the onnx package.

outputs = stoker.onnx_backend.prepare(onnx.load("model.onnx"), "CUDA").run([images])
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

import stoker


class Prepared(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, model: onnx.ModelProto, device: str, **options: Any) -> None:
        self.module = stoker.Module(model.SerializeToString(), device=device.lower(), **options)
        self.output_names = [output.name for output in model.graph.output]

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the model's order, or one array. An empty optional is None."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = self.module.input_names
            if len(values) != len(names):
                raise ValueError(f"the model takes {len(names)} inputs, not {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        outputs = self.module.run({name: value for name, value in inputs.items() if value is not None})
        results: Any = base.namedtupledict("Outputs", self.output_names)
        return results(*(outputs.get(name) for name in self.output_names))


class Backend(base.Backend):
    """Devices are "CPU", "CUDA" and "CUDA:1". Other options are those of `stoker.Module`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind, _, index = device.partition(":")
        return kind == "CPU" or (kind == "CUDA" and int(index or 0) < stoker.gpu_count())

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Prepared:
        # ONNX's test runner passes its tolerances along with the options.
        options = {name: value for name, value in kwargs.items() if name not in ("rtol", "atol")}
        return Prepared(model, device, **options)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, in the newest opset unless `opset_version` names another."""
        feeds = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = onnx.helper.make_graph(
            [node],
            "node",
            [onnx.helper.make_empty_tensor_value_info(name) for name in feeds],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(feeds)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
