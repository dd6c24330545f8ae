"""What a .pt2 file holds beyond its operators: nested values, dynamic sizes, control flow and state."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.export import Dim

import stoker
from script_checks import rewritten
from torch_checks import assert_close, exported, module_of, run, traced


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def build(file, device, **options):
    return stoker.load(stoker.build(file, device=device, tune=False, **options).serialize())


def nested(x, parts, count, *, scale):
    return {
        "sum": x + parts["a"][0] * scale,
        "rest": (parts["b"].sum().item(), [None, count, x.shape[0] // 2]),
    }


@pytest.fixture(scope="module")
def nested_file():
    rows = Dim("rows", max=8)
    shapes = {
        "x": {0: rows},
        "parts": {"a": [{0: rows}], "b": {0: 2 * rows + 1}},
        "count": None,
        "scale": None,
    }
    return exported(module_of(nested), nested_arguments(3), {"scale": randn(2)}, dynamic_shapes=shapes)


def nested_arguments(rows):
    return randn(rows, 2), {"a": [randn(rows, 2) + 1], "b": randn(2 * rows + 1)}, 5


def test_nested_arguments_and_results(device, nested_file):
    module = stoker.Module(nested_file, device=device)
    assert module.input_names == ["x", "parts", "count", "scale"]
    for rows in (3, 8, 1, 4):
        arguments = nested_arguments(rows)
        assert_close(run(module, *arguments, scale=randn(2)), nested(*arguments, scale=randn(2)))
    assert module.build_count == 2


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (0, randn(9, 2), 'input "x": size 9 of axis 0 is outside its range'),
        (0, randn(3, 4), 'input "x": axis 1 must have size 2'),
        (0, randn(4, 2), 'input "parts_a_0": axis 0 must have size'),
        (0, randn(3), 'input "x": its rank is 1, not 2'),
        (0, randn(3, 2).long(), "type int64 is not the model's fp32"),
        (1, {"a": [randn(3, 2)], "c": randn(7)}, r"parts\['b'\] is missing"),
        (1, randn(3), "parts must be a dict of 2 items"),
        (2, 6, "must be the int that the program was exported with"),
    ],
)
def test_arguments_that_it_was_not_exported_for(nested_file, index, value, message):
    module = stoker.Module(nested_file, device="cpu")
    arguments = list(nested_arguments(3))
    run(module, *arguments, scale=randn(2))
    arguments[index] = value
    with pytest.raises(stoker.Error, match=message):
        run(module, *arguments, scale=randn(2))


def test_a_plan_has_the_ranges_of_the_file(device, nested_file):
    engine = build(nested_file, device)
    assert [each.name for each in engine.inputs] == ["x", "parts_a_0", "parts_b", "scale"]
    assert engine.batch == (0, 3, 8)
    x, parts, count = nested_arguments(5)
    outputs = run(engine.run, {"x": x, "parts_a_0": parts["a"][0], "parts_b": parts["b"], "scale": randn(2)})
    assert_close(outputs["output[sum]"], nested(x, parts, count, scale=randn(2))["sum"])
    assert outputs["output[rest][1][2]"] == 2


def test_shapes_narrow_the_ranges(nested_file):
    assert tuple(build(nested_file, "cpu", shapes={"parts_b": (9,)}).inputs[0].shape) == (4, 2)
    for shapes, message in [
        ({"x": (9, 2)}, "outside its range"),
        ({"x": (3, 5)}, "axis 1 must range over 2..2"),
        ({"x": (3, 2), "parts_b": (5,)}, "as the export and the other inputs have it"),
        ({"y": (1,)}, 'there is no input "y"'),
    ]:
        with pytest.raises(stoker.Error, match=message):
            stoker.build(nested_file, device="cpu", shapes=shapes)


def test_a_guard_refuses_sizes_that_would_take_another_path(device):
    module = module_of(lambda x: x + 1 if x.shape[0] % 4 == 0 else x - 1)
    engine = build(exported(module, (randn(8),), dynamic_shapes=[{0: Dim.AUTO}]), device)
    assert_close(run(engine, randn(12)), module(randn(12)))
    with pytest.raises(stoker.Error, match="was exported for inputs where"):
        run(engine, randn(7))


class Controlled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x):
        with torch.no_grad():
            y = torch.cond(x.sum() > 0, lambda x: self.layer(x), lambda x: x.cos(), (x,))
        with torch.autocast("cpu", torch.bfloat16):
            low = self.layer(x).relu()
        steps, z = torch.while_loop(
            lambda i, z: z.abs().sum() < 50, lambda i, z: (i + 1, z * 2), (torch.tensor(0), y)
        )
        return steps, z, low


@pytest.mark.parametrize("decompose", [False, pytest.param(True, marks=pytest.mark.models)])
def test_cond_while_loop_and_wrappers(device, decompose):
    torch.manual_seed(0)
    module = Controlled()
    engine = build(exported(module, (randn(3, 4),), decompose=decompose), device)
    for x in (randn(3, 4), -randn(3, 4)):
        y = module.layer(x) if x.sum() > 0 else x.cos()
        steps = next(i for i in range(99) if (y * 2**i).abs().sum() >= 50)
        assert_close(run(engine, x), (torch.tensor(steps), y * 2**steps, module.layer(x).relu().bfloat16()))


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.total = nn.Buffer(torch.ones(3))
        self.history = nn.Buffer(torch.zeros(2, 3), persistent=False)
        self.weight = nn.Parameter(randn(3, 5).t()[1:4])

    def forward(self, x):
        self.history[1] = self.history[0]
        self.history[0] = x
        self.total += x
        return self.total @ self.weight + self.history[1]


@pytest.mark.parametrize("decompose", [False, True])
@pytest.mark.parametrize("opener", [stoker.Module, build])
def test_buffers_that_change_are_state(device, opener, decompose):
    model = opener(exported(Stateful(), (randn(3),), decompose=decompose), device=device)
    oracle = Stateful()
    for step in range(4):
        assert_close(run(model, randn(3) + step), oracle(randn(3) + step))


class Delay(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second, self.third = (nn.Buffer(torch.zeros(())) for _ in range(3))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        self.third.copy_(self.second)
        self.second.copy_(self.first)
        self.first.copy_(x)
        return self.third + 1


def test_a_buffer_that_the_first_run_leaves_as_it_was_is_state_too(device: str) -> None:
    engine, oracle = build(exported(Delay(), (torch.ones(()),)), device), Delay()
    for x in torch.arange(1.0, 6):
        assert_close(run(engine, x), oracle(x))


def test_a_plan_for_a_size_that_is_a_multiple(device):
    module = module_of(lambda x: x.reshape(-1, 2).sum(1))
    file = exported(module, (randn(6),), dynamic_shapes=[{0: 2 * torch.export.Dim("n", min=2, max=20)}])
    engine = stoker.build(file, device=device, tune=False)
    for x in randn(4), randn(40):
        assert_close(run(engine, x), module(x))
    for size in 7, 42:
        with pytest.raises(stoker.Error):
            run(engine, randn(size))


def test_unsupported_operators_are_listed_together():
    module = module_of(lambda x: torch.linalg.pinv(x) + x.lgamma() + x.lgamma())
    with pytest.raises(stoker.Error, match=r"(?s)aten::lgamma: .* and 1 more.*aten::linalg_pinv: node"):
        stoker.Module(exported(module, (randn(2, 2),)))


@pytest.fixture(scope="module")
def linear_file():
    return exported(nn.Linear(4, 3), (randn(2, 4),))


def test_a_compressed_archive(linear_file):
    packed = rewritten(linear_file, lambda name, data: data, zipfile.ZIP_DEFLATED)
    assert (run(stoker.Module(packed), randn(2, 4)) == run(stoker.Module(linear_file), randn(2, 4))).all()


@pytest.mark.parametrize(
    ("entry", "edit", "message"),
    [
        ("weight_0", lambda data: data[:-1], "does not lie within its storage of 11 elements"),
        ("model.json", lambda data: data[:-9], "its description is malformed"),
        ("model.json", lambda data: data.replace(b'"nodes"', b'"knots"'), "its description is malformed"),
        ("model.json", lambda data: b"[" * 100000, "nested over"),
        (
            "model.json",
            lambda data: json.dumps(json.loads(data) | {"schema_version": {"major": 9}}),
            "version 9",
        ),
        (
            "weights_config.json",
            lambda data: data.replace(b'"use_pickle": false', b'"use_pickle": true'),
            "pickled",
        ),
        ("weight_0", lambda data: bytes(100 << 20), "inflates to more than"),
        ("byteorder", lambda data: b"big", "big-endian"),
    ],
)
def test_bad_files(linear_file, entry, edit, message):
    file = rewritten(
        linear_file, lambda name, data: edit(data) if name.endswith(entry) else data, zipfile.ZIP_DEFLATED
    )
    with pytest.raises(stoker.Error, match=message):
        stoker.Module(file)


def test_a_file_that_is_cut_short(linear_file):
    with pytest.raises(stoker.Error, match="damaged or cut short"):
        stoker.Module(linear_file[:-100])


@pytest.mark.parametrize("save", [exported, traced])
def test_a_module_outlives_a_replaced_file_and_refuses_an_overwritten_one(
    save: Callable[..., bytes], tmp_path: Path
) -> None:
    layer, x, path = nn.Linear(256, 256), randn(2, 256), tmp_path / "model"
    file = save(layer, (x,))

    def open_module() -> stoker.Module:
        path.write_bytes(file)
        return stoker.Module(path, device="cpu")

    module = open_module()
    (tmp_path / "new").write_bytes(b"")
    (tmp_path / "new").replace(path)
    assert_close(run(module, x), layer(x))

    built, unbuilt = open_module(), stoker.Module(path, device="cpu")
    run(built, x)
    path.write_bytes(b"")
    assert_close(run(built, x), layer(x))
    with pytest.raises(stoker.Error, match="model has been overwritten"):
        run(unbuilt, x)
