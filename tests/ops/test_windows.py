"""Convolutions and pools with seeded, varied geometry, on fixed and on dynamic shapes."""

import numpy as np
import pytest
import torch
from torch.nn import functional
from torchvision.ops import deform_conv2d

from onnx_checks import (
    assert_as_onnxruntime,
    assert_close,
    build,
    from_text,
    make_dynamic,
    normal,
    one_node,
    run,
    run_reference,
)

SEEDS = range(24)


def geometry(seed):
    """A generator, the spatial sizes, a kernel, and the attributes that place it."""
    random = np.random.default_rng(seed)
    rank = seed % 3 + 1
    kernel = random.integers(1, 4, rank)
    attributes = {"strides": random.integers(1, 4, rank).tolist()}
    if seed % 4 == 3:
        attributes["auto_pad"] = random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        kernel = np.maximum(kernel, attributes["strides"])
    else:
        attributes["dilations"] = random.integers(1, 3, rank).tolist()
        attributes["pads"] = random.integers(0, np.tile(kernel, 2)).tolist()
    return random, random.integers(5, 9, rank), kernel.tolist(), attributes


def check(device, *arguments, **options):
    model, feeds = one_node(*arguments, **options)
    assert_as_onnxruntime(model, feeds, device)
    assert_as_onnxruntime(make_dynamic(model), feeds, device)


@pytest.mark.parametrize("seed", SEEDS)
def test_convolutions(seed, device):
    random, sizes, kernel, attributes = geometry(seed)
    group = int(random.integers(1, 4))
    x, weights = normal(2, 2 * group, *sizes), normal(2 * group, 2, *kernel)
    check(device, "Conv", x, weights, normal(2 * group), group=group, **attributes)
    extra = random.integers(0, attributes["strides"]).tolist() if "pads" in attributes else None
    check(
        device,
        "ConvTranspose",
        x,
        weights,
        normal(2 * group),
        group=group,
        output_padding=extra,
        **attributes,
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_pools(seed, device):
    random, sizes, kernel, attributes = geometry(seed)
    attributes |= {"kernel_shape": kernel, "ceil_mode": int("pads" in attributes and random.integers(2))}
    x = normal(2, 3, *sizes)
    check(device, "MaxPool", x, outputs=2, storage_order=seed % 2, **attributes)
    check(device, "AveragePool", x, count_include_pad=seed // 2 % 2, **attributes)
    check(device, "LpPool", x, p=3, **attributes)


def test_average_pool_counts_padding_but_not_what_ceil_mode_adds(device):
    x = normal(1, 2, 6, 7)
    case = one_node(
        "AveragePool", x, kernel_shape=[3, 3], strides=[2, 3], pads=[1] * 4, ceil_mode=1, count_include_pad=1
    )
    assert_close(run(*case, device), [functional.avg_pool2d(torch.tensor(x), 3, (2, 3), 1, True).numpy()])


def test_deformable_convolution(device):
    x, offsets, weights = normal(2, 4, 7, 6), normal(2, 24, 4, 6) * 2, normal(6, 2, 3, 2)
    bias, mask = normal(6), normal(2, 12, 4, 6)
    attributes = {"strides": [2, 1], "pads": [1] * 4, "dilations": [1, 2], "group": 2, "offset_group": 2}
    tensors = [torch.tensor(value) for value in (x, offsets, weights, bias)]
    expected = deform_conv2d(*tensors, (2, 1), 1, (1, 2), torch.tensor(mask))
    case = one_node("DeformConv", x, weights, offsets, bias, mask, fed=3, **attributes)
    assert_close(run(*case, device), [expected.numpy()])


def test_unpooling_in_pytorchs_files_counts_in_the_output(device):
    text = """g (float[1, 2, 5, 5] x) => (float[1, 2, 5, 5] y) {
        maxima, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        shape = Shape(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(maxima, places, shape)
    }"""
    model = from_text(text)
    model.producer_name = "pytorch"
    assert_as_onnxruntime(model, {"x": normal(1, 2, 5, 5)}, device)


@pytest.mark.parametrize("seed", SEEDS)
def test_columns_to_image(seed, device):
    _, sizes, kernel, attributes = geometry(seed)
    attributes.pop("auto_pad", None)
    pads = np.reshape(attributes.get("pads", [0] * 2 * len(sizes)), (2, -1)).sum(0)
    extents = (np.array(kernel) - 1) * attributes.get("dilations", 1) + 1
    windows = (sizes + pads - extents) // attributes["strides"] + 1
    model, feeds = one_node(
        "Col2Im", normal(2, 3 * np.prod(kernel), windows.prod()), sizes, kernel, **attributes
    )
    # ONNX Runtime misplaces dilated blocks, unless there are two spatial axes.
    expected = run_reference(model, feeds)
    assert_close(run(model, feeds, device), expected)
    assert_close(run(make_dynamic(model), feeds, device), expected)


@pytest.mark.parametrize("groups", [1, 8, 32])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 5e-3)])
def test_a_large_group_norm_between_convolutions(groups, dtype, tolerance, device):
    kind = "float" if dtype == np.float32 else "float16"
    text = f"""g ({kind}[2, 4, 60, 52] x) => ({kind}[2, 4, 60, 52] y) {{
        wide = Conv(x, first, shift)
        normal = GroupNormalization<num_groups = {groups}>(wide, scale, shift)
        y = Conv(normal, second)
    }}"""
    weights = {
        "first": normal(32, 4, 1, 1),
        "second": normal(4, 32, 1, 1) / 8,
        "scale": normal(32),
        "shift": normal(32, seed=1) + 3,
    }
    model = from_text(text, **{name: value.astype(dtype) for name, value in weights.items()})
    feeds = {"x": normal(2, 4, 60, 52).astype(dtype)}
    assert_as_onnxruntime(model, feeds, device, tolerance)
    assert_as_onnxruntime(make_dynamic(model), feeds, device, tolerance)


def test_columns_to_image_needs_little_scratch_for_a_large_dilated_block():
    model, feeds = one_node("Col2Im", normal(1, 60 * 60, 100), [128, 128], [60, 60], dilations=[2, 2])
    assert build(model).scratch_bytes < 10 * feeds["in0"].nbytes


def test_columns_of_bools_are_joined_by_or(device):
    x = normal(1, 4, 9) > 0.5
    (actual,) = run(*one_node("Col2Im", x, [4, 4], [2, 2]), device)
    np.testing.assert_array_equal(actual, functional.fold(torch.from_numpy(x), 4, 2))
