"""Traces, plans, and files that are wrong."""

import io
import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import stoker
from script_checks import Pair, assert_same, randn, rewritten, saved, scripted

X = randn(2, 3, 8, 8)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True))
        self.head = nn.Linear(4, 5)

    def forward(self, x):
        pooled = self.layers(x).mean((2, 3))
        return self.head(pooled.view(x.size(0), -1)) + torch.ones(5, device=x.device)


def traced():
    return saved(torch.jit.trace(Net().eval(), X))


def with_code(body):
    """A file whose `forward` has this body, which TorchScript itself might refuse."""

    def identity(x):
        return x

    indented = "".join(f"    {line}\n" for line in body.splitlines()).encode()
    return rewritten(scripted(identity), lambda _, contents: contents.replace(b"    return x\n", indented))


def refusal(file, *arguments):
    with pytest.raises(stoker.Error) as failure:
        stoker.Module(file, device="cpu")(*arguments)
    return str(failure.value)


@pytest.mark.parametrize("form", ["traced", "scripted", "frozen"])
def test_each_form_takes_other_sizes(device, form):
    file = {
        "traced": traced,
        "scripted": lambda: scripted(Net()),
        "frozen": lambda: saved(torch.jit.freeze(torch.jit.script(Net().eval()))),
    }[form]()
    pair = Pair(file, device)
    for batch, side in [(2, 8), (3, 9), (5, 12)]:
        pair(randn(batch, 3, side, side))
    assert pair.module.build_count == 2


def test_a_trace_that_names_a_device_runs_on_any(device):
    def on_gpu(name, contents):
        return contents.replace(b'"cpu"', b'"cuda:0"').replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0")

    file = rewritten(traced(), on_gpu)
    assert file.count(b'torch.device("cuda:0")') == 1
    assert b"X\6\0\0\0cuda:0" in file
    for each in (traced(), file):
        assert_same(stoker.Module(each, device=device)(X.numpy()), Net().eval()(X))


def test_a_plan_takes_a_range_of_shapes(device):
    shapes = {"x": [(1, 3, 8, 8), (2, 3, 8, 8), (6, 3, 8, 8)]}
    engine = stoker.load(stoker.build(traced(), device=device, shapes=shapes, tune=False).serialize())
    assert engine.is_async
    assert [binding.name for binding in engine.bindings] == ["x", "output"]
    for batch in (1, 6):
        x = randn(batch, 3, 8, 8)
        assert_same(engine(x.numpy()), Net().eval()(x))


def test_a_plan_says_which_shapes_are_missing():
    with pytest.raises(stoker.Error, match=r"holds no input shapes.*--shape x=2x3x8x8$"):
        stoker.build(traced(), device="cpu")
    with pytest.raises(stoker.Error, match='given for "y", but the inputs are "x"'):
        stoker.build(traced(), device="cpu", shapes={"x": X.shape, "y": (1,)})


def test_a_plan_takes_nested_inputs_and_numbers(device):
    def lookup(tables: list[Tensor], batch: dict[str, Tensor], n: int):
        return (tables[0] + tables[1])[batch["ids"]] + n

    shapes = {"tables[0]": (4, 2), "tables[1]": (2,), "batch[ids]": (3,)}
    engine = stoker.build(
        scripted(lookup), device=device, shapes=shapes, io_types={"batch[ids]": "int64"}, tune=False
    )
    assert [binding.name for binding in engine.inputs] == [*shapes, "n"]
    tables, ids = [randn(4, 2), randn(2)], torch.tensor([3, 0, 3])
    actual = engine(tables[0].numpy(), tables[1].numpy(), ids.numpy(), np.array(5))
    assert_same(actual, lookup(tables, {"ids": ids}, 5))


def test_a_trace_gives_its_inputs_types():
    file = saved(torch.jit.trace(nn.Embedding(5, 2), torch.tensor([1, 2])))
    assert stoker.build(file, device="cpu", shapes={"input": (7,)}).inputs[0].dtype == "int64"


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    ("part", "name"), [(nn.Module.state_dict, "a state_dict"), (nn.Module.eval, "a pickled Python model")]
)
def test_a_checkpoint_is_named_with_the_way_to_export_it(zipped, part, name):
    buffer = io.BytesIO()
    torch.save(part(nn.Linear(2, 2)), buffer, _use_new_zipfile_serialization=zipped)
    message = refusal(buffer.getvalue())
    assert f"it is {name}" in message
    assert "torch.export.save" in message


def test_unsupported_operators_are_listed_together():
    def exotic(x):
        y = torch.linalg.matrix_exp(x)
        if bool(y.sum() > 0):
            y = torch.linalg.pinv(y.relu())
        return torch.special.bessel_j0(y[0])

    lines = refusal(scripted(exotic), randn(2, 2).numpy()).splitlines()[1:]
    assert [line.split()[0] for line in lines] == [
        "aten::linalg_matrix_exp",
        "aten::linalg_pinv",
        "aten::special_bessel_j0",
    ]
    assert "test_files.py:" in lines[1]
    assert lines[1].endswith("y = torch.linalg.pinv(y.relu())")


def test_an_error_names_its_module():
    assert 'module "layers.0"' in refusal(traced(), randn(1, 2, 8, 8).numpy())


def test_a_pickle_never_runs_anything(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    file = rewritten(traced(), lambda name, data: pickle.dumps(Touch(), 2) if name == "data.pkl" else data)
    assert "not among the types that are read" in refusal(file)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("while True:\n  pass\nreturn x", "has not ended"),
        ("while True:\n  x = torch.neg(torch.tanh(x))\nreturn x", "has not ended|never ends"),
        ("return (self).forward(x, )", "nested"),
        ("return " + "(" * 5000 + "x" + ")" * 5000, "nested"),
        ("a = (x, x)\nfor i in range(99):\n  a = (a, a)\nreturn a", "has not ended"),
        ("a = [x]\nfor i in range(300000):\n  a = [a]\nreturn a", "nested"),
        ("a = [x]\ntorch.append(a, a)\nreturn a", "nested"),
        ("return torch.mul([x], 1000000000000)", "has not ended"),
        ('a = "ab"\nfor i in range(99):\n  a = torch.add(a, a)\nreturn a', "has not ended"),
        ("a = [1]\nfor i in range(60):\n  a = [a, a]\nreturn torch.tensor(a)", "over 4 million numbers"),
        ("return y", "y is not defined"),
        ("return x +", r"code/__torch__.*\.py:\d+: expected"),
    ],
)
def test_code_that_is_wrong_or_endless_is_an_error(body, problem):
    with pytest.raises(stoker.Error, match=problem):
        stoker.Module(with_code(body), device="cpu")(X.numpy())


def test_damage_is_an_error_or_harmless():
    file = scripted(Net())
    names = [name.partition("/")[2] for name in zipfile.ZipFile(io.BytesIO(file)).namelist()]
    chance = random.Random(0)
    refused = 0
    for _ in range(100):
        chosen = chance.choice([name for name in names if name.endswith((".py", "data.pkl"))])

        def damage(name, contents, chosen=chosen):
            at = chance.randrange(len(contents) + 1)
            return contents[:at] + contents[at + chance.randint(1, 9) :] if name == chosen else contents

        try:
            stoker.Module(rewritten(file, damage), device="cpu")(X.numpy())
        except stoker.Error:
            refused += 1
    assert refused > 25
