"""Small models at the edges of the CUDA target's rules."""

import numpy as np
import pytest

from onnx_checks import assert_close, build, from_text, normal


@pytest.mark.parametrize("precision", ["fp32", "tf32", "fp16"])
def test_a_convolution_of_nothing_but_padding_gives_its_bias(device, precision):
    text = "g (float[2, 16, n] x) => (float[2, 16, ?] y) { y = Conv<pads = [2, 2]>(x, w, b) }"
    bias = np.arange(16, dtype=np.float32)
    engine = build(from_text(text, w=normal(16, 16, 3), b=bias), device, precision=precision)
    engine(normal(2, 16, 5))
    np.testing.assert_array_equal(engine(normal(2, 16, 0)), np.broadcast_to(bias[:, None], (2, 16, 2)))


def test_a_half_divided_by_itself_is_one(device):
    text = "g (float16[2000] a, float16[2000] b) => (float16[2000] y) { q = Div(a, b) y = Floor(q) }"
    x = np.arange(1, 2001, dtype=np.float16)
    assert (build(from_text(text), device)(x, x) == 1).all()


def test_a_product_reads_bytes_that_are_also_concatenated(device):
    text = """g (int8[5, 16] x) => (int8[5, 24] y, int8[5, 16] z) {
        narrow = Einsum<equation = "ij,jk->ik">(x, a)
        wide = Einsum<equation = "ij,jk->ik">(x, b)
        both = Concat<axis = 1>(narrow, wide)
        y = Neg(both)
        z = Einsum<equation = "ij,jk->ik">(wide, b)
    }"""
    x, a, b = (normal(*shape).astype(np.int8) for shape in [(5, 16), (16, 8), (16, 16)])
    y, z = build(from_text(text, a=a, b=b), device)(x)
    np.testing.assert_array_equal(y, -np.hstack([x @ a, x @ b]))
    np.testing.assert_array_equal(z, x @ b @ b)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_attention_to_huge_scores_picks_the_best_key(device, precision):
    text = """g (float[1, 2, 20, 64] q, float[1, 2, 40, 64] k, float[1, 2, 40, 64] v)
        => (float[1, 2, 20, 64] y) {
        y = Attention(q, k, v)
    }"""
    random = np.random.default_rng(0)
    q, k, v = (random.integers(-999, 999, (1, 2, length, 64)).astype(np.float32) for length in (20, 40, 40))
    best = (q @ k.swapaxes(2, 3)).argmax(axis=3, keepdims=True)
    y = build(from_text(text, opset=23), device, precision=precision)(q * 64, k * 64, v)
    np.testing.assert_array_equal(y, np.take_along_axis(v, best, 2))


def test_a_far_end_of_a_slice_takes_no_memory(device):
    text = """g (float[n, 64] x) => (float[?, 64] y) {
        rest = Slice(x, start, end)
        inner = MatMul(rest, w)
        y = MatMul(inner, w)
    }"""
    x, w = normal(5, 64), normal(64, 64) / 8
    engine = build(from_text(text, w=w, start=np.array([1]), end=np.array([10**9])), device)
    assert_close([engine(x)], [x[1:] @ w @ w])


@pytest.mark.parametrize("channels", [24, 40000])
def test_a_depthwise_filter_that_is_expanded(device, channels):
    text = f"""g (float[1, {channels}, 11, 11] x) => (float[1, {channels}, 1, 1] y) {{
        filters = Expand(w, shape)
        y = Conv<group = {channels}>(x, filters)
    }}"""
    x, w = normal(1, channels, 11, 11), normal(1, 1, 11, 11) / 11
    engine = build(from_text(text, w=w, shape=np.array([channels, 1, 11, 11])), device)
    assert_close([engine(x)], [(x * w).sum(axis=(2, 3), keepdims=True)])


def test_doubles_are_rounded_on_their_way_to_a_product(device):
    text = """g (double[4, 16] x) => (double[4, 16] y) {
        single = Cast<to = 1>(x)
        rounded = Cast<to = 11>(single)
        y = MatMul(rounded, w)
    }"""
    x = normal(4, 16).astype(np.float64) + 1e6
    np.testing.assert_array_equal(build(from_text(text, w=np.eye(16)), device)(x), x.astype(np.float32))
