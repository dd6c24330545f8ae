"""The com.microsoft operators, against ONNX Runtime, which defines them."""

import numpy as np
import pytest

from onnx_checks import assert_as_onnxruntime, normal, one_node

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
