"""Resizing, sampling and suppression."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from onnx_checks import (
    assert_as_onnxruntime,
    assert_close,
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
