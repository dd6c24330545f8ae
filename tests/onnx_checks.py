"""Small ONNX models for the tests of the importer, and comparisons with its two oracles."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

import stoker


def from_text(text, opset=21, **weights):
    model = parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>\n{text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def declare(name, value):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)


def one_node(op_type, *inputs, outputs=1, opset=21, domain="", fed=1, **attributes):
    """A model and its feeds. The first `fed` inputs are fed, the rest are constants; None is left out."""
    names = ["" if value is None else f"in{i}" for i, value in enumerate(inputs)]
    values = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    feeds = {name: values.pop(name) for name in names[:fed] if name}
    results = [f"out{i}" for i in range(outputs)] if isinstance(outputs, int) else outputs
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, domain=domain, **attributes)],
        op_type,
        [declare(name, value) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [numpy_helper.from_array(value, name) for name, value in values.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def make_dynamic(model):
    """Gives every dimension of every input a name of its own."""
    for port in model.graph.input:
        for axis, dimension in enumerate(port.type.tensor_type.shape.dim):
            dimension.dim_param = f"{port.name}_{axis}"
    return model


def build(model, device="cpu", **options):
    return stoker.build(model.SerializeToString(), device=device, tune=False, **options)


def run(model, feeds, device="cpu", **options):
    return list(build(model, device, **options).run(feeds).values())


def run_reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def open_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def assert_close(actual, expected, tolerance=1e-5):
    """Lists of arrays. Floats may differ by `tolerance` of the largest finite element, or of 1."""
    for got, wanted in zip(actual, expected, strict=True):
        if isinstance(wanted, list):
            assert_close(got, wanted, tolerance)
        elif np.asarray(wanted).dtype.kind == "f":
            scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, strict=True)
        else:
            np.testing.assert_array_equal(got, wanted, strict=True)


def assert_as_onnxruntime(model, feeds, device, tolerance=1e-5):
    assert_close(run(model, feeds, device), open_onnxruntime(model).run(None, feeds), tolerance)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def floats(*values):
    return np.array(values, np.float32)
