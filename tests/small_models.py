"""ONNX models for the tests of the Python package and the command."""

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3) / 4 - 1


def from_text(graph: str) -> onnx.ModelProto:
    return parser.parse_model('<ir_version: 10, opset_import: ["": 21]>\n' + graph)


def affine() -> bytes:
    model = from_text("""
        affine (float[batch, 4] x, float[batch, 3] offset) => (float[batch, 3] y, int64[batch] best) {
            product = MatMul(x, weights)
            y = Add(product, offset)
            best = ArgMax<axis = 1, keepdims = 0>(y)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "weights"))
    model.graph.node[0].name = "/layer/MatMul"
    helper.set_model_props(model, {"purpose": "tests"})
    return model.SerializeToString()


def affine_case(batch: int, seed: int = 0):
    """Inputs and outputs. They are small multiples of a quarter, so every order of summing is exact."""
    random = np.random.default_rng(seed)
    x, offset = (random.integers(-8, 8, (batch, width)).astype(np.float32) for width in (4, 3))
    y = x @ WEIGHTS + offset
    return {"x": x, "offset": offset}, {"y": y, "best": y.argmax(axis=1)}


def copier(dtype, shape, source: str = "x", targets=("y",)) -> bytes:
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype).newbyteorder("="))
    graph = helper.make_graph(
        [helper.make_node("Identity", [source], [target]) for target in targets],
        "copier",
        [helper.make_tensor_value_info(source, code, shape)],
        [helper.make_tensor_value_info(target, code, shape) for target in targets],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()


def assert_same(actual, expected):
    """The same names in the same order, and the same types, shapes and values."""
    assert list(actual) == list(expected)
    for name, values in expected.items():
        np.testing.assert_array_equal(np.asarray(actual[name]), values, strict=True)


def overflowing(dtype) -> bytes:
    """Five named products, of which "grow" and "shrink" make and take values beyond fp16's range."""
    scales = {"first": 1, "second": 300, "grow": 3000, "shrink": 1e-4, "last": 0.01}
    code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes, weights, source = [], [], "x"
    random = np.random.default_rng(0)
    for name, scale in scales.items():
        rotation = np.linalg.qr(random.normal(size=(64, 64)))[0]
        weights.append(numpy_helper.from_array((scale * rotation).astype(dtype), f"{name}.weights"))
        nodes.append(helper.make_node("MatMul", [source, f"{name}.weights"], [f"{name}.out"], name))
        nodes.append(helper.make_node("Abs", [f"{name}.out"], [source := f"{name}.abs"], f"{name}/abs"))
    ports = [[helper.make_tensor_value_info(name, code, ["batch", 64])] for name in ("x", source)]
    graph = helper.make_graph(nodes, "overflowing", *ports, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()
