"""Kinds of fault that users have met in other engines."""

import numpy as np
import onnx
import pytest

import stoker
from onnx_checks import assert_close, build, floats, from_text, normal, one_node, run, run_reference


def test_ties_in_resampling(device):
    x = np.arange(20, dtype=np.float32)
    case = one_node("Resize", x, None, None, [6], mode="nearest", nearest_mode="round_prefer_ceil")
    assert run(*case, device)[0].tolist() == [1, 5, 8, 11, 15, 18]


def test_default_coordinate_mode(device):
    case = one_node("Resize", floats(0, 4), None, None, [4], mode="linear")
    assert run(*case, device)[0].tolist() == [0, 1, 3, 4]


def test_windows_at_the_edge(device):
    x = floats(1, 2, 3, 4, 5).reshape(1, 1, 5)
    case = one_node("MaxPool", x, kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1)
    assert run(*case, device)[0].ravel().tolist() == [1, 3, 5]


@pytest.mark.parametrize("length", ["10", "n"])
@pytest.mark.parametrize(
    ("start", "end", "step"),
    [(9, 0, -3), (2**63 - 1, -(2**63), -1), (-(2**63), 2**63 - 1, 4), (3, -(2**63), -(2**63)), (5, 2, 1)],
)
def test_negative_steps_and_extreme_bounds(length, start, end, step, device):
    model = from_text(
        f"g (float[{length}] x) => (float[?] y) {{ y = Slice(x, start, end, axis, step) }}",
        **{name: np.array([n]) for name, n in {"start": start, "end": end, "axis": 0, "step": step}.items()},
    )
    x = np.arange(10, dtype=np.float32)
    assert run(model, {"x": x}, device)[0].tolist() == x.tolist()[start:end:step]


def test_64_bit_integers(device):
    case = one_node("Clip", [2**32 + 1, -(2**32) + 1], -100, 100)
    assert run(*case, device)[0].tolist() == [100, -100]


def test_empty_tensors(device):
    case = one_node("MatMul", normal(16, 0), normal(0, 16), fed=2)
    assert_close(run(*case, device), [np.zeros((16, 16), np.float32)], 0)


def test_zero_padding_before_a_max_pool_counts(device):
    model = from_text(
        """g (float[1, 1, 3] x) => (float[1, 1, 4] y) {
            padded = Pad(x, pads)
            y = MaxPool<kernel_shape = [2]>(padded)
        }""",
        pads=np.array([0, 0, 1, 0, 0, 1]),
    )
    assert run(model, {"x": floats(-1, -2, -3).reshape(1, 1, 3)}, device)[0].ravel().tolist() == [
        0,
        -1,
        -2,
        0,
    ]


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_an_infinity_stays_in_its_group(precision, device):
    x = normal(1, 16, 5, 5)
    x[0, 6, 2, 2] = np.inf
    case = one_node("Conv", x, normal(16, 4, 3, 3), group=4)
    assert_close(run(*case, device, precision=precision), run_reference(*case), 2e-3)


FUSED_NORM = "normalized = LayerNormalization(x, scale)"
SPELLED_NORM = """
    mean = ReduceMean(x, axes)
    centered = Sub(x, mean)
    squares = Mul(centered, centered)
    variance = ReduceMean(squares, axes)
    padded = Add(variance, epsilon)
    deviation = Sqrt(padded)
    normalized = Div(centered, deviation)"""


@pytest.mark.parametrize("norm", [FUSED_NORM, SPELLED_NORM], ids=["fused", "spelled"])
def test_half_precision_overflow(norm, device):
    model = from_text(
        f"g (float[4, 256] x) => (float[4, 8] y) {{ {norm} \n y = Gemm(normalized, weights) }}",
        scale=np.ones(256, np.float32),
        weights=normal(256, 8) / 16,
        axes=np.array([-1]),
        epsilon=np.float32(1e-5),
    )
    feeds = {"x": normal(4, 256) * 100}
    assert_close(run(model, feeds, device, precision="fp16"), run_reference(model, feeds), 2e-3)


def test_masks_in_half_precision(device):
    model = from_text(
        """g (float[1, 2, 8, 16] q, float[1, 2, 8, 16] k, float[1, 2, 8, 16] v, float[1, 1, 8, 8] hidden)
            => (float[1, 2, 8, 16] y) {
            keys = Transpose<perm = [0, 1, 3, 2]>(k)
            scores = MatMul(q, keys)
            mask = Mul(hidden, lowest)
            masked = Add(scores, mask)
            weights = Softmax(masked)
            y = MatMul(weights, v)
        }""",
        lowest=np.finfo(np.float32).min,
    )
    hidden = np.triu(np.ones((1, 1, 8, 8), np.float32))
    feeds = {name: normal(1, 2, 8, 16, seed=seed) / 2 for seed, name in enumerate("qkv")} | {"hidden": hidden}
    (y,), (expected,) = run(model, feeds, device, precision="fp16"), run_reference(model, feeds)
    assert np.isfinite(y).all()
    assert_close([y[:, :, 1:]], [expected[:, :, 1:]], 3e-3)


def test_a_transpose_of_more_rows_than_a_grid_has(device):
    x = np.resize(np.arange(251, dtype=np.uint8), (4, 2160, 3840, 3))
    (y,) = run(*one_node("Transpose", x, perm=[0, 3, 1, 2]), device)
    assert np.array_equal(y, x.transpose(0, 3, 1, 2))


def test_an_engine_for_any_size_takes_over_2_to_the_32_elements(device):
    if device == "cpu":
        pytest.skip("the CPU would store all 4 GB")
    model = from_text(
        """g (uint8[m, 1] a, uint8[1, n] b) => (uint8[m, 1] y) {
            sums = Add(a, b)
            flat = Reshape(sums, open)
            shape = Shape(a)
            rows = Mul(shape, first_and_rest)
            again = Reshape(flat, rows)
            y = ReduceMax(again, last)
        }""",
        open=np.array([-1]),
        first_and_rest=np.array([1, -1]),
        last=np.array([1]),
    )
    engine = build(model, device)
    for m, n in [(5, 7), (70_001, 65_537), (5, 7)]:
        a, b = np.resize(np.arange(101, dtype=np.uint8), (m, 1)), np.resize(np.uint8([1, 9, 3]), (1, n))
        assert np.array_equal(engine(a, b), a + 9)


@pytest.mark.models
def test_a_softmax_of_over_2_to_the_31_elements(device):
    if device == "cpu":
        pytest.skip("the CPU would work on 17 GB of fp32")
    rows = normal(3, 1024).astype(np.float16)
    x = np.tile(rows, (700_000, 1))
    (y,) = run(*one_node("Softmax", x), device)
    (expected,) = run_reference(*one_node("Softmax", rows.astype(np.float32)))
    assert x.size > 2**31
    assert_close([part.astype(np.float32) for part in (y[:3], y[-3:])], [expected] * 2, 1e-4)


SQUEEZE_IF_ONE = """g (float[3, n] x) => (y) {
    last = Shape<start = 1>(x)
    is_one = Equal(last, one)
    y = If(is_one) <then_branch = t () => (a) { a = Squeeze(x, one) },
                    else_branch = e () => (b) { b = Identity(x) }>
}"""


def test_branches_of_different_rank(device):
    module = stoker.Module(from_text(SQUEEZE_IF_ONE, one=np.array([1])).SerializeToString(), device=device)
    for n in [1, 4, 5, 1, 6]:
        x = normal(3, n)
        assert_close([module(x)], [x[:, 0] if n == 1 else x], 0)


def test_an_engine_refuses_the_branch_that_it_was_not_built_for(device):
    engine = build(from_text(SQUEEZE_IF_ONE, one=np.array([1])), device)
    assert engine(normal(3, 4)).shape == (3, 4)
    with pytest.raises(stoker.Error, match="rebuild it"):
        engine(normal(3, 1))


def test_weights_listed_as_inputs(device):
    model = from_text("g (float[2] x, float[2] w) => (float[2] y) { y = Add(x, w) }", w=floats(10, 20))
    assert build(model, device)(floats(1, 2)).tolist() == [11, 22]
    module = stoker.Module(model.SerializeToString(), device=device)
    assert module.run({"x": floats(1, 2), "w": floats(1, 1)})["y"].tolist() == [2, 3]


def test_a_hubs_cache(tmp_path, device):
    weights = normal(32, 32)
    model, feeds = one_node("Add", normal(32), weights)
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/0123/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    onnx.save(model, snapshot / "model.onnx", save_as_external_data=True, location="model.data")
    for name, blob in [("model.onnx", "aa11"), ("model.data", "bb22")]:
        (snapshot / name).rename(blobs / blob)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    engine = stoker.build(snapshot / "model.onnx", device=device)
    assert_close([engine(feeds["in0"])], [feeds["in0"] + weights], 0)


def test_a_newer_file_header(device):
    model, feeds = one_node("Neg", floats(1, -2))
    model.ir_version = 99
    assert run(model, feeds, device)[0].tolist() == [-1, 2]
