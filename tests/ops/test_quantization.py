import numpy as np
import pytest
import torch

from onnx_checks import assert_as_onnxruntime, assert_close, floats, make_dynamic, one_node, run


def codes(dtype, *shape):
    info = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(info.min, info.max + 1, shape).astype(dtype)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("fed", [1, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_integer_products_are_exact_beyond_what_fp32_holds(dtype, fed, precision, device):
    a, b = codes(np.uint8, 5, 3001) | 128, codes(dtype, 3001, 20) | 65
    a[0], b[:, 0] = 255, np.iinfo(dtype).max
    zeros = np.full(20, np.iinfo(dtype).min, dtype)
    expected = a.astype(np.int32) @ (b.astype(np.int32) - zeros)
    assert expected.max() > 2**27
    model, feeds = one_node("MatMulInteger", a, b, np.uint8(0), zeros, fed=fed)
    assert_close(run(model, feeds, device, precision=precision), [expected])
    assert_close(run(make_dynamic(model), feeds, device, precision=precision), [expected])


def test_convolution_with_a_scale_for_each_channel(device):
    x = codes(np.uint8, 2, 4, 6, 5), np.float32(0.5), np.uint8(120)
    weights = codes(np.uint8, 4, 2, 3, 3), floats(1, 0.5, 0.25, 2), np.full(4, 128, np.uint8)
    y = np.float32(128), np.uint8(100)
    case = one_node(
        "QLinearConv", *x, *weights, *y, codes(np.int16, 4).astype(np.int32), group=2, pads=[1] * 4
    )
    assert_as_onnxruntime(*case, device)


@pytest.mark.parametrize("precision", ["fp32", "tf32"])
@pytest.mark.parametrize(("depth", "stride"), [(3, 2), (32, 1), (130, 1)])
def test_quantized_convolutions_of_signed_weights_round_as_integers_would(depth, stride, precision, device):
    x, weights, bias = codes(np.uint8, 2, depth, 14, 14), codes(np.int8, 48, depth, 3, 3), codes(np.int16, 48)
    scale, one = np.float32(2**12), np.float32(1)
    operands = x, one, np.uint8(117), weights, one, np.int8(0), scale, np.uint8(128), bias.astype(np.int32)
    model, feeds = one_node("QLinearConv", *operands, pads=[1] * 4, strides=[stride] * 2)
    factors = [torch.tensor(array).double() for array in (x - 117.0, weights, bias)]
    expected = (torch.conv2d(*factors, stride, 1) / scale).round().add(128).clamp(0, 255)
    np.testing.assert_array_equal(run(model, feeds, device, precision=precision)[0], expected.byte())


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize(
    ("depth", "side", "groups"),
    [(1, 5, 24), (3, 3, 8), (258, 1, 1), (300, 1, 1), (16, 3, 1), (57, 3, 1), (70, 3, 1)],
)
def test_integer_convolutions_are_exact_at_their_greatest_sums(depth, side, groups, dtype, precision, device):
    x, weights = (
        codes(np.uint8, 1, depth * groups, 12, 12) | 0xFC,
        codes(dtype, 24, depth, side, side) & 3 | np.iinfo(dtype).max - 3,
    )
    model, feeds = one_node("ConvInteger", x, weights, group=groups)
    expected = torch.conv2d(torch.tensor(x).double(), torch.tensor(weights).double(), groups=groups)
    np.testing.assert_array_equal(run(model, feeds, device, precision=precision)[0], expected.int())


def test_a_last_block_may_be_short(device):
    x, scales = codes(np.int8, 2, 7), floats(1, 2, 3, 4, 5, 6).reshape(2, 3)
    assert_as_onnxruntime(
        *one_node("DequantizeLinear", x, scales, codes(np.int8, 2, 3), block_size=3), device
    )
