"""Resizing, sampling and suppression."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from onnx_checks import (
    assert_as_onnxruntime,
    assert_close,
    build,
    floats,
    make_dynamic,
    normal,
    one_node,
    run,
    run_reference,
)

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
FILTERS = [
    *({"nearest_mode": mode} for mode in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    *({"mode": mode, "antialias": on} for mode in ["linear", "cubic"] for on in (0, 1)),
    {"mode": "cubic", "exclude_outside": 1, "cubic_coeff_a": -0.5},
]


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("attributes", FILTERS, ids=lambda given: "-".join(map(str, given.values())))
def test_resize(mapping, attributes, device):
    for target in [(floats(1, 2, 0.625),), (None, [2, 4, 14])]:
        model, feeds = one_node(
            "Resize", normal(2, 8, 7), None, *target, coordinate_transformation_mode=mapping, **attributes
        )
        expected = run_reference(model, feeds)
        assert_close(run(model, feeds, device), expected)
        assert_close(run(make_dynamic(model), feeds, device), expected)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_in_old_opsets(mode, device):
    x, scales = normal(1, 2, 3, 4), floats(1, 1, 2, 1.5)
    assert_as_onnxruntime(*one_node("Resize", x, scales, mode=mode, opset=10), device)
    assert_as_onnxruntime(*one_node("Upsample", x, scales=scales.tolist(), mode=mode, opset=7), device)
    assert_as_onnxruntime(*one_node("Resize", x, floats(1, 1, 1.5, 0.6), mode=mode, opset=10), device)


@pytest.mark.parametrize("scale", [0.1, 1 / 3, 0.7, 1.3, 5 / 3])
def test_resize_by_a_scale_that_fp32_rounds(scale, device):
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    inputs = normal(1, 1, 60), None, floats(1, 1, scale)
    assert_as_onnxruntime(*one_node("Resize", *inputs, fed=3, **attributes), device)
    model, feeds = one_node("Resize", *inputs, **attributes)
    assert_as_onnxruntime(make_dynamic(model), feeds, device)
    assert build(model, device, shapes={"in0": [(1, 1, 10), (1, 1, 60), (1, 1, 99)]}).is_async


def test_pytorchs_files_align_the_last_whole_pixel(device):
    attributes = {"coordinate_transformation_mode": "align_corners", "mode": "linear"}
    model, feeds = one_node("Resize", floats(0, 1, 2, 3, 4, 5, 6), None, floats(0.5), **attributes)
    assert_close(run(model, feeds, device), [floats(0, 2.4, 4.8)])
    model.producer_name = "pytorch"
    assert_close(run(model, feeds, device), [floats(0, 3, 6)])


def test_antialiasing_spreads_a_nan_no_further_than_its_filter(device):
    x = normal(1, 1, 1, 12)
    x[..., 5] = np.nan
    case = one_node("Resize", x, None, floats(1, 1, 1, 0.5), mode="linear", antialias=1)
    assert_as_onnxruntime(*case, device)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_bytes_are_resized_as_floats(mode, device):
    x = np.random.default_rng(0).integers(256, size=(9, 31, 3), dtype=np.uint8)
    model, feeds = one_node("Resize", x, None, None, [20, 7, 3], mode=mode)
    (wide,) = run_reference(*one_node("Resize", x.astype(np.float32), None, None, [20, 7, 3], mode=mode))
    assert np.abs(run(model, feeds, device)[0] - wide.clip(0, 255)).max() < 0.501


@pytest.mark.parametrize(
    ("target", "attributes"),
    [
        ((floats(0.5, 0.5),), {"antialias": 1}),
        ((None, [640, 640]), {"keep_aspect_ratio_policy": "not_larger"}),
    ],
)
def test_a_wide_range_of_sizes_needs_little_scratch(target, attributes, device):
    model, _ = one_node("Resize", normal(9, 9), None, *target, mode="linear", **attributes)
    engine = build(make_dynamic(model), device, shapes={"in0": [(1, 1), (480, 640), (2048, 2048)]})
    largest_input = 4 * 2048 * 2048
    # A GPU's scratch also has room for an input and an output that lie on the host.
    assert engine.scratch_bytes <= largest_input * (1 if device == "cpu" else 3)


@pytest.mark.parametrize(
    ("mode", "padding", "aligned"),
    list(
        itertools.product(
            ["nearest", "bilinear", "bicubic"], ["zeros", "border", "reflection"], [False, True]
        )
    ),
)
def test_grid_sample(mode, padding, aligned, device):
    x, grid = normal(2, 3, 5, 6), normal(2, 4, 7, 2) * 2
    expected = functional.grid_sample(torch.tensor(x), torch.tensor(grid), mode, padding, aligned)
    case = one_node(
        "GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=aligned, opset=16, fed=2
    )
    assert_close(run(*case, device), [expected.numpy()])


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_grid_sample_far_outside(mode, device):
    grid = floats(2, 0, 6e4, 0, -1e6, 1e6, 3e9, -3e9).reshape(1, 1, 4, 2)
    for padding, fill, expected in [("border", 1, 1), ("reflection", 1, 1), ("zeros", np.nan, 0)]:
        x = np.full((1, 1, 9, 640), fill, np.float32)
        case = one_node("GridSample", x, grid, mode=mode, padding_mode=padding, opset=16, fed=2)
        assert_close(run(*case, device), [np.full((1, 1, 1, 4), expected, np.float32)])


def random_boxes(count, seed=0):
    random = np.random.default_rng(seed)
    corners = random.uniform(-4, 20, (count, 2))
    return np.hstack([corners, corners + random.uniform(0.5, 14, (count, 2))]).astype(np.float32)


@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("opset", [10, 16])
@pytest.mark.parametrize("count", [0, 9])
def test_roi_align(samples, opset, count, device):
    attributes = {"output_height": 2, "output_width": 3, "sampling_ratio": samples, "spatial_scale": 0.5}
    inputs = normal(2, 3, 10, 12), random_boxes(count), np.arange(count) % 2
    assert_as_onnxruntime(*one_node("RoiAlign", *inputs, opset=opset, fed=3, **attributes), device)


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_of_boxes_that_differ_widely(mode, device):
    boxes = floats(0, 0, 39, 3, 5, 5, 5, 9, 2, 0, 4, 39, 7, 7, 9, 9).reshape(4, 4)
    inputs = np.abs(normal(1, 3, 40, 40)), boxes, [0] * 4
    model, feeds = one_node("RoiAlign", *inputs, mode=mode, output_height=2, output_width=2, fed=3)
    assert_as_onnxruntime(model, feeds, device)


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_at_and_beyond_the_border(mode, device):
    x = np.ones((1, 1, 4, 4), np.float32)
    x[..., 3, 3] = np.inf
    boxes = floats(0, 0, 1, 1, 6, 6, 9, 9).reshape(2, 4)
    case = one_node("RoiAlign", x, boxes, [0, 0], mode=mode, sampling_ratio=2, fed=3)
    assert_close(run(*case, device), [floats(1, 0).reshape(2, 1, 1, 1)])


def test_max_roi_pool(device):
    regions = np.hstack([np.arange(9, dtype=np.float32)[:, None] % 2, random_boxes(9)])
    case = one_node(
        "MaxRoiPool", normal(2, 3, 10, 12), regions, pooled_shape=[2, 4], spatial_scale=0.5, fed=2
    )
    assert_as_onnxruntime(*case, device)


@pytest.mark.parametrize(("most", "least_score"), [(2**63 - 1, None), (3, -1), (50, 1.5), (50, 9), (0, None)])
def test_non_max_suppression(most, least_score, device):
    boxes = np.stack([random_boxes(60, seed) for seed in (0, 1)])
    threshold = None if least_score is None else floats(least_score)
    model, feeds = one_node(
        "NonMaxSuppression", boxes, normal(2, 3, 60), [most], floats(0.3), threshold, fed=2
    )
    assert_as_onnxruntime(model, feeds, device)
