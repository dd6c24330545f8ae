"""Values, classes and builtins, which are evaluated on the host."""

import enum
from typing import NamedTuple

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import stoker
from script_checks import Pair, check, check_plan, randn, scripted

X = randn(2, 3)


def test_a_tuple_of_an_int_and_a_double_comes_back_unchanged(device):
    def identity(pair: tuple[int, float]):
        return pair

    module = stoker.Module(scripted(identity), device=device)
    for pair in [(3, 0.1), (-7, 1e300), (2**62 + 1, -0.0), (-(2**63), 5e-324), (0, float("inf"))]:
        assert repr(module(pair)) == repr(pair)


def test_nested_values(device):
    def regroup(x: dict[str, list[tuple[Tensor, int | None]]], flag: bool):
        return {key: [(n, t * 2) for t, n in items] for key, items in x.items()}, [[flag]], None

    check(device, regroup, ({"b": [(X, 1), (X + 1, None)], "a": []}, True))


class Scale(nn.Module):
    def forward(self, x, by: float = 2.5, shift: Tensor | None = None, name: str = 'é\n"\0'):
        return (x * by if shift is None else x * by + shift), name

    @torch.jit.export
    def halve(self, x, sizes: tuple[int, float] = (1, -2.0)):
        return x / sizes[1] + sizes[0]


def test_defaults_keywords_and_named_methods(device):
    pair = Pair(scripted(Scale()), device)
    pair(X)
    pair(X, 3)
    pair(shift=X, x=X + 1)
    pair.call("halve", X)
    pair.call("halve", X, sizes=(2, 4.0))
    assert sorted(pair.module.method_names) == ["forward", "halve"]
    assert pair.module.input_names == ["x", "by", "shift", "name"]


def test_run_names_every_tensor_and_number(device):
    def parts(x, n: int):
        return {"sum": x + n}, n + 1

    outputs = stoker.Module(scripted(parts), device=device).run({"n": 2, "x": X.numpy()})
    assert list(outputs) == ["output[0][sum]", "output[1]"]
    np.testing.assert_array_equal(outputs["output[0][sum]"], X + 2)
    assert outputs["output[1]"] == 3


@pytest.mark.parametrize(
    ("arguments", "keywords", "problem"),
    [
        ((), {}, 'input "x" is missing'),
        ((X, 1, None, "", 5), {}, "it takes 4 inputs, not 5"),
        ((X, "two"), {}, "input \"by\" cannot be 'two'"),
        ((X,), {"scale": 1}, 'there is no input "scale"'),
        ((X,), {"x": X}, 'input "x" is given twice'),
    ],
)
def test_a_wrong_call_is_named(arguments, keywords, problem):
    with pytest.raises(stoker.Error, match=problem):
        stoker.Module(scripted(Scale()), device="cpu")(*arguments, **keywords)


def test_numbers_that_change_cost_one_more_build(device):
    def affine(x, n: int, by: float):
        return x[:, :n] * by + n, n * 2, by / 2

    assert check(device, affine, *[(randn(2, 9), n, n / 3) for n in range(1, 12)]) == 2


def test_numbers_that_decide_structure(device):
    def along(x, axis: int, keep: bool):
        return x.sum(axis, keepdim=keep)

    check(device, along, *[(X, axis, keep) for keep in (False, True) for axis in (0, 1, -1, 0)])


def test_sizes_that_change_cost_one_more_build(device):
    def halves(x, y):
        return (x + y).reshape(x.size(0) * 2, -1), x.size(0)

    assert check(device, halves, *[(randn(n, 4), randn(n, 4, seed=1)) for n in (2, 3, 7, 1)]) == 2


class Counter:
    def __init__(self, start: Tensor):
        self.total = start
        self.steps = 0

    def add(self, x: Tensor, times: int = 1):
        self.total = self.total + x * times
        self.steps += 1
        return self.total


class Counters(nn.Module):
    def forward(self, x):
        counter = Counter(x)
        counter.add(x)
        return counter

    @torch.jit.export
    def mean(self, counter: Counter):
        return counter.total / counter.steps


def test_a_returned_object_has_methods_and_keeps_their_changes(device):
    module = stoker.Module(scripted(Counters()), device=device)
    counter = module(np.ones(2, np.float32))
    assert counter.class_name.endswith(".Counter")
    assert counter.call("add", np.ones(2, np.float32), times=4).tolist() == [6, 6]
    assert counter.steps == 2
    assert module.call("mean", counter).tolist() == [3, 3]
    assert not hasattr(counter, "absent")
    with pytest.raises(stoker.Error, match='has no method "remove"'):
        counter.call("remove")


class Mode(enum.Enum):
    ADD = 1
    SUBTRACT = 2


class Span(NamedTuple):
    start: int
    values: Tensor


@torch.jit.interface
class Layer(nn.Module):
    def forward(self, input: Tensor) -> Tensor:
        pass


class Assorted(nn.Module):
    def __init__(self):
        super().__init__()
        self.mode = Mode.SUBTRACT
        self.table = {"a": [1.5, 2.0], "b": [0.5]}
        self.layers = nn.ModuleList([nn.ReLU(), nn.Tanh()])
        self.named = nn.ModuleDict({"a b": nn.Sigmoid()})

    def forward(self, x, which: int):
        layer: Layer = self.layers[which]
        future = torch.jit.fork(layer.forward, x)
        span = Span(self.mode.value, torch.jit.wait(future))
        with torch.no_grad():
            for each in self.named.values():
                x = each(x)
        y = x - span.values if self.mode == Mode.SUBTRACT else x + span.values
        return y * self.table["a"][0], span, self.mode.name, self.mode != Mode.ADD


def test_enumerations_named_tuples_interfaces_and_forks(device):
    check(device, Assorted(), (X, 0), (X, 1), (X, 0))


class Restored(nn.Module):
    def __init__(self):
        super().__init__()
        self.size = 3

    def forward(self, x):
        return x * self.size

    @torch.jit.export
    def __getstate__(self):
        return (self.size + 1, self.training)

    @torch.jit.export
    def __setstate__(self, state: tuple[int, bool]):
        self.size = state[0] * 10
        self.training = state[1]


def test_setstate(device):
    check(device, Restored(), (X,))


def before(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] + 1,)


def after(module, inputs: tuple[Tensor], output: Tensor):
    return output * inputs[0]


def test_hooks(device):
    layer = nn.ReLU()
    layer.register_forward_pre_hook(before)
    layer.register_forward_hook(after)
    check(device, layer, (X,))
    check(device, nn.Sequential(layer), (X,))


def test_isinstance(device):
    def kind(value: int | str | list[int] | list[str] | Tensor):
        if isinstance(value, (int, str)):
            return "plain"
        return "ints" if torch.jit.isinstance(value, list[int]) else "other"

    check(device, kind, (1,), ("a",), ([1],), (["a"],), (X,))


def test_a_complex_tensor_is_a_tensor(device):
    def kind(x: Tensor):
        values: list[int | Tensor] = [1, torch.complex(x, x)]
        return [isinstance(value, Tensor) for value in values]

    check(device, kind, (X,))


def test_complex_tensors_cross_branches_and_loops(device):
    def turn(x: Tensor):
        z, other = torch.complex(x, x + 1), torch.complex(x * 2, x)
        if x.sum() > 0:
            torch.real(z).mul_(2)
            other = other * z
        while z.abs().sum() < 100:
            z = z * 2
            other[0] += z[0]
        return z.abs(), torch.view_as_real(other)

    check_plan(device, turn, {"x": X.shape}, (X.abs(),), (-X.abs(),))


def test_complex_literals_and_conjugates(device):
    def turn(x: Tensor):
        z = x * (-1.5 + 2j) - 1j
        z[0] = len(z)
        if x.sum() > 0:
            z = z.conj()
        z.resolve_conj().mul_(2)
        return torch.view_as_real(z + torch.ones(1, dtype=z.dtype))

    check(device, turn, (X.abs(),), (-X.abs(),))


def test_a_result_gives_out_its_shape(device):
    def fill(x: Tensor):
        flat = torch.zeros(x.numel())
        torch.add(x[None, None], 1, out=flat)
        return flat

    check(device, fill, (X,))


def test_lists():
    def lists(a: list[int], i: int):
        b = a.copy()
        b.append(4)
        b.extend(a)
        b.insert(-2, i)
        b[i] = 9
        b += [7]
        last = b.pop()
        del b[0]
        b.remove(4)
        c = sorted(b)
        b.sort(reverse=True)
        d = [1, 2] * abs(i) + b[::-2] + b[i:-1] + b[-100:100:3]
        d.reverse()
        found = (b.index(9) if 9 in b else -1), b.count(1), a == b, a != c, any(a), all(a)
        return b, c, d, last, found, min(b), max(b), sum(b), list(range(i, -5, -2)), divmod(-7, i)

    check("cpu", lists, *[([3, 1, 0, 1, 5], i) for i in (1, 2, 3, -1)])


def test_dicts():
    def dicts(a: dict[str, int], key: str):
        b = a.copy()
        b[key] = 5
        b.update({"z": 1, "a": 2})
        del b["z"]
        got = b.get("q"), b.get("q", 3), b.setdefault("r", 8), b.pop("a"), b.pop("none", -1), key in a
        return b, got, list(b.keys()), list(b.values()), len(b), b.popitem(), dict([(1, 2)])  # noqa: C406

    check("cpu", dicts, ({"a": 1, "b": 2}, "b"), ({"c": 1}, "d"))


def test_strings():
    def strings(s: str, part: str):
        cut = (
            s[1:-1],
            s[::-1],
            s[0],
            s.strip(),
            s.lstrip(" a"),
            s.rstrip(),
            s.split(),
            s.split(part),
            s.split(part, 1),
        )
        made = s + part, part.join(list(s)), s.replace(part, "<>"), s.upper(), s.lower(), s.capitalize()
        found = (
            s.find(part),
            s.rfind(part),
            s.find(part, 3),
            s.count(part),
            part in s,
            s.startswith(part),
            s.endswith(part),
        )
        kinds = s.isdigit(), s.isalpha(), s.islower(), s.isupper(), s.isspace(), s < part, s == part, len(s)
        text = (
            f"{len(s)} {[1.5, 2.0]} {(part, None)} {True}",
            part.zfill(4),
            part.ljust(3),
            chr(ord(s[0]) + 1),
        )
        return cut, made, found, kinds, text, int("-12"), float("1e3")

    check("cpu", strings, (" a,bC, d ", ","), ("banana", "an"), ("123", "3"))


def test_numbers():
    def numbers(a: int, b: float):
        return (
            a // 2,
            a % 3,
            a / 4,
            -a,
            a**2,
            a << 2,
            b // 2,
            b % 3,
            int(b),
            abs(b),
            min(a, 2),
            a < b,
            round(b),
        )

    check("cpu", numbers, (7, 2.5), (-7, -3.5), (9, 0.25))


def test_errors_of_builtins():
    def lookup(a: list[int], i: int, d: dict[str, int], key: str):
        return a[i] + d[key]

    module = stoker.Module(scripted(lookup), device="cpu")
    with pytest.raises(stoker.Error, match="IndexError: list index out of range"):
        module([1], 1, {"a": 1}, "a")
    with pytest.raises(stoker.Error, match="KeyError: b"):
        module([1], 0, {"a": 1}, "b")
    assert module([1], -1, {"a": 1}, "a") == 2
