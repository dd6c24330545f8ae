"""The com.microsoft operators, against ONNX Runtime, which defines them."""

import numpy as np
import pytest
from ml_dtypes import int4, uint4
from onnx import helper

import stoker
from onnx_checks import (
    assert_as_onnxruntime,
    assert_close,
    make_dynamic,
    normal,
    one_node,
    open_onnxruntime,
    run,
)

B, S, H, D = 2, 5, 3, 8
W = H * D


def check(device, op_type, *inputs, **options):
    assert_as_onnxruntime(*one_node(op_type, *inputs, domain="com.microsoft", **options), device)


def integers(high, *shape, dtype=np.int32):
    return np.random.default_rng(shape).integers(0, high, shape).astype(dtype)


def key_flags(*shape):
    flags = integers(2, *shape)
    flags[..., 0] = 1
    return flags


def test_gelus(device):
    check(device, "Gelu", normal(B, S, W))
    check(device, "BiasGelu", normal(B, S, W), normal(W))
    check(device, "FastGelu", normal(B, S, W), normal(W))
    check(device, "FastGelu", normal(B, S, W))
    check(device, "QuickGelu", normal(B, S, W))


@pytest.mark.parametrize("skip", [normal(B, S, W, seed=1), normal(S, W)], ids=["whole", "broadcast"])
def test_skip_norms(skip, device):
    x, scale, shift, bias = normal(B, S, W), normal(W), normal(W, seed=1), normal(W, seed=2)
    options = {"outputs": ["y", "", "", "sum"], "epsilon": 1e-5}
    check(device, "SkipLayerNormalization", x, skip, scale, shift, bias, **options)
    check(device, "SkipLayerNormalization", x, skip, scale)
    check(device, "SkipSimplifiedLayerNormalization", x, skip, scale, bias, **options)
    assert_as_onnxruntime(*one_node("SimplifiedLayerNormalization", x, scale), device)


def test_embed_layer_norm(device):
    ids, segments = integers(9, B, S), integers(2, B, S)
    mask = (np.arange(S) < [[3], [5]]).astype(np.int32)
    tables, affine = (normal(9, W), normal(7, W)), (normal(W), normal(W, seed=1))
    check(device, "EmbedLayerNormalization", ids, segments, *tables, normal(2, W), *affine, mask, outputs=3)
    check(
        device,
        "EmbedLayerNormalization",
        ids,
        None,
        *tables,
        None,
        *affine,
        None,
        integers(7, B, S),
        outputs=2,
    )


MASKS = {
    "none": None,
    "lengths": np.array([3, 5], np.int32),
    "ends_and_starts": np.array([4, 5, 0, 2], np.int32),
    "keys": key_flags(B, S),
    "pairs": key_flags(B, S, S),
}


@pytest.mark.parametrize("mask", MASKS.values(), ids=MASKS)
def test_attention_masks(mask, device):
    check(device, "Attention", normal(B, S, W), normal(W, 3 * W) / 4, normal(3 * W), mask, num_heads=H)


def test_attention_options(device):
    x, weights, bias = normal(B, S, W), normal(W, 3 * W) / 4, normal(3 * W)
    check(device, "Attention", x, weights, bias, num_heads=H, unidirectional=1, scale=0.2)
    check(device, "Attention", x, weights, bias, None, None, normal(1, H, S, S), num_heads=H)
    past = normal(2, B, H, 4, D)
    check(
        device,
        "Attention",
        x,
        weights,
        bias,
        key_flags(B, S + 4),
        past,
        num_heads=H,
        unidirectional=1,
        outputs=2,
    )
    check(device, "Attention", x, weights[:, :60], bias[:60], num_heads=H, qkv_hidden_sizes=[W, W, 12])


def test_multi_head_attention(device):
    def attend(*inputs, **options):
        check(device, "MultiHeadAttention", *inputs, num_heads=H, **options)

    q, k, v = normal(B, S, W), normal(B, 7, W), normal(B, 7, W, seed=1)
    attend(q, k, v)
    attend(q, k, v[..., :12], normal(2 * W + 12), key_flags(B, 7), normal(B, H, S, 7))
    attend(q, k, v, None, np.array([2, 7], np.int32))
    attend(q, normal(B, H, 7, D), normal(B, H, 7, D, seed=1))
    attend(q, k[:, :S], v[:, :S], unidirectional=1)
    past = normal(B, H, 4, D), normal(B, H, 4, D, seed=1)
    attend(q, k[:, :S], v[:, :S], normal(3 * W), None, None, *past, unidirectional=1, outputs=3)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved, device):
    def rotate(x, positions, pairs, **options):
        angles = np.cos(normal(20, pairs)), np.sin(normal(20, pairs))
        check(device, "RotaryEmbedding", x, positions, *angles, fed=2, interleaved=interleaved, **options)

    positions = integers(20, B, S, dtype=np.int64)
    rotate(normal(B, S, W), positions, D // 2)
    rotate(normal(B, H, S, D), np.array([7]), D // 2)
    rotate(normal(B, S, W), positions, 2, num_heads=H, rotary_embedding_dim=4)


@pytest.mark.parametrize(
    "options",
    [{}, {"do_rotary": 1, "scale": 0.2}, {"do_rotary": 1, "rotary_interleaved": 1}, {"local_window_size": 3}],
)
@pytest.mark.parametrize(
    ("queries", "room", "totals"),
    [(5, 0, [5, 5]), (1, 6, [7, 7]), (1, 6, [7, 3]), (3, 4, [7]), (1, 12, [7, 4])],
    ids=["prompt", "step", "uneven_step", "second_prompt", "cache_with_room"],
)
def test_group_query_attention(queries, room, totals, options, device):
    heads, groups, depth, batch = 4, 2, 16, len(totals)
    packed = normal(batch, queries, (heads + 2 * groups) * depth)
    separate = [part.copy() for part in np.split(packed, [heads * depth, (heads + groups) * depth], 2)]
    past = [normal(batch, groups, room, depth, seed=seed) for seed in (1, 2)]
    for row, total in enumerate(totals):
        past[0][row, :, total - queries :] = past[1][row, :, total - queries :] = 0
    lengths = np.array(totals, np.int32) - 1, np.int32(max(totals))
    angles = (np.cos(normal(20, 8)), np.sin(normal(20, 8))) if "do_rotary" in options else ()
    options = options | {"num_heads": heads, "kv_num_heads": groups, "outputs": 3, "fed": 6}
    for projections in (separate, [packed, None, None]):
        model, feeds = one_node(
            "GroupQueryAttention", *projections, *past, *lengths, *angles, domain="com.microsoft", **options
        )
        expected = open_onnxruntime(model).run(None, feeds)
        assert_close(run(model, feeds, device), expected)
    assert_close(run(make_dynamic(model), feeds, device), expected)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, None) for name in (None, "Relu", "Tanh", "Sigmoid", "HardSwish")),
        ("LeakyRelu", [0.2]),
        ("HardSigmoid", [0.3, 0.4]),
        ("Clip", [-0.5, 2.0]),
    ],
)
def test_fused_conv(activation, parameters, device):
    x, weights = normal(2, 4, 6, 5), normal(6, 2, 3, 3) / 4
    options = {"group": 2, "pads": [1] * 4, "activation": activation, "activation_params": parameters}
    check(device, "FusedConv", x, weights, **options)
    check(device, "FusedConv", x, weights, normal(6), normal(2, 6, 6, 5), **options)


def test_a_fused_activation_without_its_parameters_is_refused():
    options = {"domain": "com.microsoft", "activation": "Clip", "activation_params": [0.0]}
    with pytest.raises(stoker.Error, match="too short for Clip"):
        run(*one_node("FusedConv", normal(1, 2, 5), normal(2, 2, 3), **options))


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Tanh", "Sigmoid", "Softplus", "Softsign")),
        *((name, {"activation_alpha": 0.3}) for name in ("Elu", "LeakyRelu", "ThresholdedRelu")),
        *(
            (name, {"activation_alpha": 0.3, "activation_beta": 0.4})
            for name in ("HardSigmoid", "ScaledTanh")
        ),
        ("Selu", {"activation_alpha": 0.3, "activation_gamma": 1.4}),
    ],
)
def test_fused_gemm(activation, parameters, device):
    options = {"activation": activation, "transB": 1, "alpha": 0.5, "beta": 2.0}
    check(device, "FusedGemm", normal(3, 4), normal(5, 4), normal(5), **options, **parameters)


def test_fused_matmul(device):
    check(device, "FusedMatMul", normal(2, 4, 3), normal(2, 5, 4), transA=1, transB=1, alpha=0.5)
    check(device, "FusedMatMul", normal(3, 2, 6, 4), normal(4, 2, 6, 5), transBatchA=1, transBatchB=1)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_matmul_n_bits(bits, has_zeros, device):
    depth, columns, blocks = 40, 6, 3
    weights = integers(256, columns, blocks, 2 * bits, dtype=np.uint8)
    zeros = integers(256, columns, -(-blocks * bits // 8), dtype=np.uint8) if has_zeros else None
    inputs = normal(B, S, depth), weights, normal(columns, blocks), zeros, None, normal(columns)
    check(device, "MatMulNBits", *inputs, K=depth, N=columns, bits=bits, block_size=16)


def test_integer_products(device):
    weights, scales, zeros = integers(100, W, 6, dtype=np.uint8), normal(6), integers(100, 6, dtype=np.uint8)
    check(device, "DynamicQuantizeMatMul", normal(B, S, W), weights, scales, zeros, normal(6, seed=1))
    x = integers(256, S, W, dtype=np.uint8)
    check(device, "MatMulIntegerToFloat", x, weights, np.float32(0.1), scales, np.uint8(9), zeros)


def quantized(*shape, scale=0.02, zero=120, dtype=np.uint8):
    """Values, their scale and their zero point."""
    return integers(256, *shape, dtype=dtype), np.float32(scale), np.array(zero, dtype)


def check_steps(device, op_type, *inputs, softmax_opset=None, **options):
    """ONNX Runtime's tables and fixed-point factors may round to the next step."""
    model, feeds = one_node(op_type, *inputs, domain="com.microsoft", **options)
    if softmax_opset:
        model.graph.node[0].attribute.append(helper.make_attribute("opset", softmax_opset))
    (got,), (wanted,) = run(model, feeds, device), open_onnxruntime(model).run(None, feeds)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    assert np.abs(got.astype(int) - wanted).max() <= 1
    assert (got == wanted).mean() > 0.9


@pytest.mark.parametrize(("dtype", "least"), [(np.uint8, 0), (np.int8, -128)])
def test_operators_on_quantized_values(dtype, least, device):
    x = quantized(2, 4, 6, 8, zero=least + 120, dtype=dtype)
    y = quantized(2, 4, 1, 8, scale=0.013, zero=least + 90, dtype=dtype)
    result = np.float32(0.031), np.array(least + 100, dtype)
    fraction = np.float32(1 / 256), np.array(least, dtype)
    check_steps(device, "QLinearAdd", *x, *y, *result)
    check_steps(device, "QLinearMul", *x, *y, *result)
    check_steps(device, "QLinearWhere", normal(6, 8) > 0, *x, *y, *result)
    check_steps(device, "QLinearConcat", *result, *x, *y, axis=2)
    check_steps(device, "QLinearLeakyRelu", *x, *result, alpha=0.2)
    check_steps(device, "QLinearSigmoid", *x, *fraction)
    for opset in (11, 13):
        check_steps(device, "QLinearSoftmax", *x, *fraction, axis=2, softmax_opset=opset)
    for layout in ({}, {"channels_last": 1}):
        check_steps(device, "QLinearGlobalAveragePool", *x, *result, **layout)
        check_steps(
            device, "QLinearAveragePool", *x, *result, kernel_shape=[3, 2], pads=[1, 0, 1, 0], **layout
        )


def test_quantized_gemm(device):
    weights = integers(100, 6, W, dtype=np.uint8), abs(normal(6)) / 50, integers(100, 6, dtype=np.uint8)
    inputs = *quantized(S, W), *weights, integers(9000, 6)
    check(device, "QGemm", *inputs, transB=1, alpha=0.5)
    check_steps(device, "QGemm", *inputs, np.float32(0.1), np.uint8(128), transB=1)


def test_quantizers_of_16_bits(device):
    scales, zeros = abs(normal(H)) / 100, integers(999, H, dtype=np.uint16)
    check(device, "QuantizeLinear", normal(B, H, S), scales, zeros, axis=1)
    check(device, "DequantizeLinear", integers(60000, B, H, S, dtype=np.uint16), scales, zeros, axis=1)


def test_quantized_transformer_layers(device):
    x, x_scale, x_zero = quantized(B, S, W)
    weights, scales = integers(100, W, 3 * W, dtype=np.uint8), abs(normal(3 * W)) / 200
    zeros = np.full(3 * W, 50, np.uint8)
    inputs = x, weights, normal(3 * W), x_scale, scales, MASKS["lengths"], x_zero, zeros
    check(device, "QAttention", *inputs, num_heads=H)

    shapes = (9, W), (7, W), (2, W), (W,), (W,)
    parts = [quantized(*shape, scale=0.01 * (1 + i), zero=100 + i) for i, shape in enumerate(shapes)]
    tables, scales, zeros = zip(*parts, strict=True)
    inputs = integers(9, B, S), integers(2, B, S), *tables, np.ones((B, S), np.int32), *scales, *zeros
    check(device, "QEmbedLayerNormalization", *inputs, outputs=2)


@pytest.mark.parametrize("shape", [(2,), (2, 4 * D)], ids=["by_direction", "by_gate"])
def test_dynamically_quantized_lstm(shape, device):
    weights = [integers(100, 2, width, 4 * D, dtype=np.int8) - 50 for width in (W, D)]
    steps = abs(normal(*shape)) / 400, np.zeros(shape, np.int8)
    inputs = normal(S, B, W), *weights, normal(2, 8 * D), None, None, None, None, *steps, *steps
    options = {"domain": "com.microsoft", "outputs": 3, "hidden_size": D, "direction": "bidirectional"}
    # ONNX Runtime also rounds the activations to 8 bits.
    assert_as_onnxruntime(*one_node("DynamicQuantizeLSTM", *inputs, **options), device, 2e-2)


@pytest.mark.parametrize(("dtype", "bits"), [(int4, 4), (uint4, 4), (np.uint8, 4), (np.uint8, 8)])
@pytest.mark.parametrize("has_zeros", [False, True])
def test_gather_block_quantized(dtype, bits, has_zeros, device):
    packing = 8 // bits if dtype == np.uint8 else 1
    table, zeros = (integers(256, 9, width // packing, dtype=dtype) for width in (64, 4))
    inputs = table, integers(18, B, S) - 9, normal(9, 4), zeros if has_zeros else None
    check(device, "GatherBlockQuantized", *inputs, fed=0, block_size=16, bits=bits)


@pytest.mark.parametrize("quant_type", [0, 1], ids=["fp4", "nf4"])
def test_matmul_bnb4(quant_type, device):
    inputs = normal(B, S, 21), integers(256, 74, dtype=np.uint8), normal(10)
    check(device, "MatMulBnb4", *inputs, K=21, N=7, block_size=16, quant_type=quant_type)
