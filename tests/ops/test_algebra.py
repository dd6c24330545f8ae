"""Einsum, determinants, Fourier transforms and selection, against NumPy."""

import numpy as np
import pytest

import stoker
from onnx_checks import (
    assert_as_onnxruntime,
    assert_close,
    build,
    from_text,
    make_dynamic,
    normal,
    one_node,
    run,
)


def check(device, expected, *arguments, **options):
    model, feeds = one_node(*arguments, **options)
    assert_close(run(model, feeds, device), expected)
    assert_close(run(make_dynamic(model), feeds, device), expected)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("i,j", [(3,), (4,)]),
        ("bA", [(2, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("ii", [(3, 3)]),
        ("...ij, ...jk -> ...ik", [(2, 1, 3, 4), (5, 4, 2)]),
        ("a...b,b...", [(2, 3, 4), (4, 3)]),
        ("ij,ij->i", [(2, 1), (2, 3)]),
        ("abc,cd->a", [(2, 3, 4), (4, 5)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes, device):
    operands = [normal(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    expected = np.asarray(np.einsum(equation, *operands))
    check(device, [expected], "Einsum", *operands, equation=equation, fed=len(operands))


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "ij->k", "ij->ii", "i1", "..ij"])
def test_a_bad_equation_is_refused(equation):
    with pytest.raises(stoker.Error, match="Einsum"):
        run(*one_node("Einsum", normal(2, 2), equation=equation))


@pytest.mark.parametrize("size", [1, 4, 11])
def test_determinant(size, device):
    x = np.stack([normal(size, size), np.eye(size)[::-1], np.ones((size, size))]).astype(np.float32)
    check(device, [np.linalg.det(x)], "Det", x)


@pytest.mark.parametrize("length", [1, 7, 67, 400, 2 * 521, 8192])
def test_fourier_transforms(length, device):
    def parts(z):
        return np.stack([z.real, z.imag], -1).astype(np.float32)

    x = normal(2, length, 2)
    z = x[..., 0] + 1j * x[..., 1]
    half = parts(np.fft.rfft(z.real))
    assert_close(run(*one_node("DFT", x), device), [parts(np.fft.fft(z))])
    assert_close(run(*one_node("DFT", x, 2 * length, inverse=1), device), [parts(np.fft.ifft(z, 2 * length))])
    assert_close(run(*one_node("DFT", x[..., :1], onesided=1), device), [half])
    assert_close(run(*one_node("DFT", half, length, inverse=1, onesided=1), device), [x[..., :1]])


def test_one_engine_transforms_any_length(device):
    engine = build(from_text("g (float[2, n, 1] x) => (y) { y = DFT(x) }"), device)
    for length in [1, 2, 5, 256, 257, 100_003]:
        x = normal(2, length, 1)
        y, z = engine(x), np.fft.fft(x[..., 0].astype(np.float64))
        assert_close([y], [np.stack([z.real, z.imag], -1).astype(np.float32)])
        assert not y[:, 0, 1].any()


def test_a_transform_over_a_wide_range_of_lengths_needs_little_memory(device):
    model = from_text("g (float[2, n, 1] x) => (y) { y = DFT(x) }")
    engine = build(model, device, shapes={"x": [(2, 2, 1), (2, 100, 1), (2, 48000, 1)]})
    assert engine.scratch_bytes < 500e6
    assert_close([engine(np.ones((2, 4, 1), np.float32))[0, :, 0]], [np.array([4, 0, 0, 0], np.float32)])


@pytest.mark.parametrize("shape", [(0,), (40,), (30, 2), (6, 10), (3, 0)])
def test_selection_by_data(shape, device):
    x = np.random.default_rng(0).integers(0, 3, shape)
    check(device, [np.array(np.nonzero(x))], "NonZero", x)
    check(device, list(np.unique(x.ravel(), True, True, True)), "Unique", x, outputs=4)
    if x.size > 0:
        rows, firsts, membership, counts = np.unique(x, True, True, True, axis=0)
        check(device, [rows, firsts, membership.ravel(), counts], "Unique", x, axis=0, outputs=4)


@pytest.mark.parametrize(("point", "is_valid"), [([1, -3], True), ([0, 3], False), ([1, -4], False)])
def test_a_coordinate_out_of_range_does_not_reach_the_next_row(point, is_valid, device):
    case = one_node("GatherND", np.arange(6).reshape(2, 3), [point], fed=2)
    if is_valid:
        assert run(*case, device)[0].tolist() == [3]
    else:
        with pytest.raises(stoker.Error, match="out of range"):
            run(*case, device)


@pytest.mark.parametrize("reduction", ["add", "mul"])
def test_booleans_scatter_as_or_and_and(reduction, device):
    x, updates = np.array([0, 1, 1, 0], bool), np.array([1, 1, 0, 0], bool)
    assert_as_onnxruntime(*one_node("ScatterElements", x, [0, 0, 1, 3], updates, reduction=reduction), device)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("reduction", "extreme"), [("max", np.maximum), ("min", np.minimum)])
def test_scattered_extremes_keep_nan(reduction, extreme, dtype, device):
    x, updates = normal(40).astype(dtype), normal(5000, seed=1).astype(dtype)
    x[:3], updates[:4] = [np.nan, -np.nan, np.inf], [np.nan, -np.nan, np.inf, -np.inf]
    at = np.random.default_rng(0).integers(0, 39, 5000)
    (actual,) = run(*one_node("ScatterElements", x, at, updates, reduction=reduction, fed=3), device)
    with np.errstate(invalid="ignore"):
        extreme.at(x, at, updates)
    np.testing.assert_array_equal(actual, x)
