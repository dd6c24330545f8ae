"""Times untuned builds of very large graphs, each at a tenth of its size and in full."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

import stoker

WIDTH = 16


class Graph:
    """Takes the input "x", which is [batch, WIDTH]."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32))

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def serialize(self, output: str) -> bytes:
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", WIDTH])
        y = helper.make_empty_tensor_value_info(output)
        graph = helper.make_graph(self.nodes, "large", [x], [y], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


# Each adds one link to a chain.


def elementwise(g: Graph, x: str) -> str:
    return g.add("Tanh", g.add("Add", x, g.weights(WIDTH)))


def layers(g: Graph, x: str) -> str:
    normalized = g.add("LayerNormalization", x, g.weights(WIDTH))
    return g.add("Add", x, g.add("Relu", g.add("MatMul", normalized, g.weights(WIDTH, WIDTH))))


def branches(g: Graph, x: str) -> str:
    return g.add("Add", x, g.add("Softmax", g.add("MatMul", "x", g.weights(WIDTH, WIDTH))))


def shuffles(g: Graph, x: str) -> str:
    shape = g.add("Concat", g.add("Shape", x, start=1), g.constant(np.array([-1])), axis=0)
    return g.add("Neg", g.add("Transpose", g.add("Reshape", x, shape)))


def seconds_to_build(link: Callable[[Graph, str], str], nodes: int, **options: Any) -> float:
    graph, x = Graph(), "x"
    while len(graph.nodes) < nodes:
        x = link(graph, x)
    model = graph.serialize(x)
    start = time.perf_counter()
    stoker.build(model, tune=False, **options)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large_graphs", description=__doc__)
    parser.add_argument("--nodes", type=int, default=50_000)
    parser.add_argument("--gpu", default="sm_90", help="the architecture to build for, beside the CPU")
    args = parser.parse_args()
    for link in (elementwise, layers, branches, shuffles):
        for nodes in (args.nodes // 10, args.nodes):
            cpu, gpu = (
                seconds_to_build(link, nodes, device="cpu"),
                seconds_to_build(link, nodes, gpu=args.gpu),
            )
            print(
                f"{link.__name__:<12}{nodes:7} nodes: cpu {cpu:5.1f} s, {args.gpu} {gpu:5.1f} s", flush=True
            )


if __name__ == "__main__":
    main()
