"""The tests that come with the onnx package, at their own tolerances."""

import json
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import stoker
from stoker import onnx_backend

DATA = Path(onnx.__file__).parent / "backend/test/data"
SETS = ["node", "pytorch-converted", "pytorch-operator", "simple"]
CASES = [folder for name in SETS for folder in sorted((DATA / name).iterdir())]

# Their expected values are one draw from NumPy's generator. test_random.py checks the distributions.
DRAWN = [
    "test_bernoulli*",
    "test_training_dropout",
    "test_training_dropout_default*",
    "test_training_dropout_mask",
]
# Where the answer is 0 they expect 1.9e-7, the rounding error of an fp32 transform, which is over their own
# tolerance. The GPU works in fp64, so there NumPy's fp64 transform stands in for their values.
NOISY = ["test_dft_inverse", "test_dft_inverse_opset19"]


def read_refusals():
    lines = (Path(__file__).parent / "refused.txt").read_text().splitlines()
    return dict(line.split(maxsplit=1) for line in lines if line and not line.startswith("#"))


REFUSALS = read_refusals()


def reason_for(case):
    return next((reason for pattern, reason in REFUSALS.items() if fnmatch(case.name, pattern)), None)


def read_value(path, declared):
    kind, convert = {
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
    }[declared.type.WhichOneof("value")]
    return convert(kind.FromString(path.read_bytes()))


def read_case(case, device="cpu"):
    model = onnx.load(case / "model.onnx")
    weights = {initializer.name for initializer in model.graph.initializer}
    fed = [value for value in model.graph.input if value.name not in weights]
    folder = case / "test_data_set_0"
    inputs = {value.name: read_value(folder / f"input_{i}.pb", value) for i, value in enumerate(fed)}
    outputs = [read_value(folder / f"output_{i}.pb", value) for i, value in enumerate(model.graph.output)]
    if case.name in NOISY and device != "cpu":
        exact = np.fft.ifft(inputs["x"].astype(np.float64).view(np.complex128), axis=1)
        outputs = [np.ascontiguousarray(exact).view(np.float64).astype(np.float32)]
    return model, inputs, outputs


def assert_close(actual, expected, case):
    if isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_close(actual_item, expected_item, case)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if any(fnmatch(case.name, pattern) for pattern in DRAWN):
        return
    tolerances = {"rtol": 1e-3, "atol": 1e-7}
    if (case / "data.json").exists():
        tolerances = {name: json.loads((case / "data.json").read_text())[name] for name in tolerances}
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
    else:
        np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), **tolerances)


@pytest.mark.parametrize("case", [case for case in CASES if not reason_for(case)], ids=lambda case: case.name)
def test_passes(case, device):
    model, inputs, expected = read_case(case, device)
    assert_close(onnx_backend.prepare(model, device.upper()).run(inputs), expected, case)


@pytest.mark.parametrize("case", [case for case in CASES if reason_for(case)], ids=lambda case: case.name)
def test_is_refused(case):
    with pytest.raises(stoker.Error, match=reason_for(case)):
        stoker.build(case / "model.onnx", device="cpu")


def test_every_refusal_has_a_case():
    assert [p for p in REFUSALS if not any(fnmatch(case.name, p) for case in CASES)] == []


def with_dynamic_dimensions(model, inputs):
    """Names each dimension over 1 of the data after its size, and makes constants of the other inputs."""
    fixed = {
        node.input[1] for node in model.graph.node if "Conv" in node.op_type or node.op_type == "GatherND"
    }
    fed = {}
    for declared in model.graph.input:
        value = inputs.get(declared.name)
        if value is None:
            continue
        is_data = value.ndim > 1 or (value.dtype.kind == "f" and value.ndim == 1 and not fed)
        if not is_data or declared.name in fixed:
            model.graph.initializer.append(numpy_helper.from_array(value, declared.name))
            continue
        fed[declared.name] = value
        dimensions = declared.type.tensor_type.shape.dim
        for dimension in dimensions[:-1] if model.graph.node[0].op_type == "DFT" else dimensions:
            if dimension.dim_value > 1:
                dimension.dim_param = f"n{dimension.dim_value}"
    return fed


@pytest.mark.parametrize("case", [case for case in CASES if not reason_for(case)], ids=lambda case: case.name)
def test_passes_with_dynamic_dimensions(case):
    model, inputs, expected = read_case(case)
    if not all(isinstance(value, np.ndarray) for value in inputs.values()):
        pytest.skip("only a Module takes sequences and empty optionals")
    fed = with_dynamic_dimensions(model, inputs)
    outputs = stoker.build(model.SerializeToString(), device="cpu").run(fed)
    assert_close(list(outputs.values()), expected, case)
