"""Conversions of the narrow types, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_checks import one_node, run

FLOATS = [
    np.dtype(getattr(ml_dtypes, name))
    for name in ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float4_e2m1fn"]
]
INTEGERS = [np.dtype(getattr(ml_dtypes, name)) for name in ["int4", "uint4", "int2", "uint2"]]


def cast(x, dtype, device, **attributes):
    return run(
        *one_node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype), opset=25, **attributes), device
    )[0]


def every_value(dtype):
    info = ml_dtypes.iinfo(dtype) if dtype in INTEGERS else ml_dtypes.finfo(dtype)
    return np.arange(2**info.bits).astype(np.uint8).view(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, np.dtype(ml_dtypes.float8_e8m0fnu)], ids=str)
def test_every_code_is_decoded_and_encoded(dtype, device):
    codes = every_value(dtype)
    values = cast(codes, np.dtype(np.float32), device)
    np.testing.assert_array_equal(values, codes.astype(np.float32))
    np.testing.assert_array_equal(cast(values, dtype, device, saturate=0).astype(np.float32), values)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("saturate", [0, 1])
def test_rounding_at_every_tie(dtype, saturate, device):
    values = every_value(dtype).astype(np.float32)
    values = np.unique(values[np.isfinite(values)])
    ties = np.append((values[1:] + values[:-1]) / 2, values[-1] * 1.5 - values[-2] / 2)
    x = np.concatenate(
        [ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), [np.inf, -1e30, -0.0]],
        dtype=np.float32,
    )
    expected = (np.clip(x, values[0], values[-1]) if saturate else x).astype(dtype)
    assert (
        cast(x, dtype, device, saturate=saturate).view(np.uint8).tolist() == expected.view(np.uint8).tolist()
    )


@pytest.mark.parametrize(
    ("mode", "expected"), [("up", [2, 2, 4]), ("down", [1, 1, 4]), ("nearest", [1, 2, 4])]
)
def test_rounding_to_a_power_of_two(mode, expected, device):
    case = one_node("Cast", np.float32([1.25, 1.5, 4]), to=TensorProto.FLOAT8E8M0, round_mode=mode, opset=25)
    assert run(*case, device)[0].astype(np.float32).tolist() == expected


def test_narrow_values_can_be_moved(device):
    x = every_value(INTEGERS[0]).reshape(2, 8)
    assert run(*one_node("Transpose", x), device)[0].tolist() == x.T.tolist()
