"""Each ATen operator against PyTorch, in each form that a file can have it. cases.txt holds the calls."""

import functools
import io
import itertools
import math
import random
import re
import warnings
from pathlib import Path

import pytest
import torch
import torchvision

import stoker
from script_checks import saved, scripted
from torch_checks import assert_close, exported, module_of, run, traced

GLOBALS = {"torch": torch, "F": torch.nn.functional, "aten": torch.ops.aten, "torchvision": torchvision}


def expand(line):
    """Alternatives are separated by commas that no space follows."""
    parts = re.split(r"\{(.*?)\}", line)
    choices = [re.split(r",(?! )", part) if i % 2 else [part] for i, part in enumerate(parts)]
    return ["".join(chosen) for chosen in itertools.product(*choices)]


def read_families():
    families = {}
    for line in Path(__file__).with_name("cases.txt").read_text().splitlines():
        if re.fullmatch(r"\[[a-z ]+\]", line):
            cases = families[line[1:-1]] = []
        elif line and not line.startswith("#"):
            cases += expand(line)
    return families


FAMILIES = read_families()
NUMBERS = FAMILIES.pop("numbers")


def tensors(seed, dtype):
    pick = random.Random(seed).randint
    torch.manual_seed(seed)
    shape = (pick(3, 4), pick(3, 6), pick(3, 9))
    x = torch.randn(shape)
    corners = torch.rand(pick(5, 30), 2) * 8
    floats = {
        "x": x,
        "y": torch.randn(shape),
        "row": torch.randn(shape[2]),
        "scalar": torch.randn(()),
        "unit": torch.rand(shape) * 0.9 + 0.05,
        "positive": torch.rand(shape) * 4 + 0.25,
        "odd": torch.where(
            x > 1, torch.inf, torch.where(x < -1, torch.nan, torch.where(x.abs() < 0.1, -torch.inf, x))
        ),
        "distinct": torch.randperm(math.prod(shape)).reshape(shape),
        "image": torch.randn(pick(2, 3), 4, pick(7, 12), pick(7, 12)),
        "volume": torch.randn(2, 2, pick(3, 4), pick(4, 5), pick(4, 6)),
        "kernel": torch.randn(6, 4, 3, 3),
        "channels": torch.randn(4),
        "steps": torch.randn(pick(2, 12), pick(2, 4), 4),
        "square": torch.randn(16, 4) / 2,
    }
    return {name: tensor.to(dtype) for name, tensor in floats.items()} | {
        "n": torch.randint(-6, 7, shape),
        "divisor": torch.randint(1, 4, shape[2:]) * (torch.randint(2, shape[2:]) * 2 - 1),
        "bytes": torch.randint(100, shape, dtype=torch.uint8),
        "mask": torch.rand(shape) > 0.5,
        "index": torch.randint(3, (4,)),
        "places": torch.randint(3, (3, 3, 2)),
        "boxes": torch.cat([corners, corners + torch.rand_like(corners) * 8 + 1], 1),
        "wave": torch.randn(pick(2, 5), pick(20, 40)),
    }


def source_of(cases, parameters, wrap=""):
    lines = [f"def forward({', '.join(parameters)}):"]
    for i, case in enumerate(cases):
        *statements, result = case.split("; ")
        lines += [*statements, f"result{i} = {wrap}(({result}))"]
    return "\n    ".join([*lines, f"return ({''.join(f'result{i}, ' for i in range(len(cases)))})\n"])


def function_of(cases, inputs):
    # A file cannot hold every kind of tuple.
    scope = GLOBALS | {"flat": lambda result: tuple(torch.utils._pytree.tree_leaves(result))}
    exec(source_of(cases, inputs, "flat"), scope)
    return scope["forward"]


def operators_in(file):
    names = re.findall(r"torch\.ops\.(\w+)\.(\w+)", file.decode("latin-1"))
    if b"archive_format" in file:
        return {f"{space}::{name}" for space, name in names} | {
            f"aten::{name.decode()}" for name in re.findall(rb'"torch\.(sym_\w+)', file)
        }
    return set(re.findall(r"\w+::\w+", str(torch.jit.load(io.BytesIO(file)).inlined_graph)))


def compare(cases, actual, expected):
    failures = []
    for case, got, wanted in zip(cases, actual, expected, strict=True):
        try:
            assert_close(got, wanted)
        except AssertionError as error:
            failures.append(f"{case}\n{error}")
    assert not failures, "\n\n".join(failures)


@functools.cache
def prepare(family, form, seed, dtype):
    """Gives the file, its inputs and the results that it should have."""
    inputs = tensors(seed, dtype)
    module = module_of(function_of(FAMILIES[family], inputs))
    arguments = tuple(inputs.values())
    with warnings.catch_warnings(action="ignore"):
        if form == "traced" or family == "traced only":
            file = traced(module, arguments)
        else:
            dynamic = [[torch.export.Dim.AUTO] * x.dim() for x in arguments] if form == "dynamic" else None
            file = exported(module, arguments, decompose=form == "decomposed", dynamic_shapes=dynamic)
            if (family, form) == ("recurrent", "decomposed"):
                # PyTorch's decomposition of an LSTM gives its states another axis.
                module = torch.export.load(io.BytesIO(file)).module()
        return file, arguments, module(*arguments)


slow = functools.partial(pytest.param, marks=pytest.mark.models)
QUICK = [("exported", 0, torch.float32), ("traced", 1, torch.float64)]
VARIANTS = [
    *QUICK,
    *(slow("decomposed", seed, torch.float32) for seed in (2, 3)),
    *(slow(form, seed, torch.float32) for form in ("exported", "traced") for seed in range(4, 7)),
    slow("dynamic", 8, torch.float32),
    *(slow("exported", 7, dtype) for dtype in (torch.float16, torch.bfloat16)),
]


@pytest.mark.parametrize(("form", "seed", "dtype"), VARIANTS, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(device, family, form, seed, dtype):
    if family == "traced only" and form != "traced":
        pytest.skip("PyTorch cannot export these")
    if (family, form) == ("encoder layer", "dynamic"):
        pytest.skip("PyTorch exports it only for fixed sizes")
    file, arguments, expected = prepare(family, form, seed, dtype)
    if form != "dynamic":
        return compare(FAMILIES[family], run(stoker.Module(file, device=device), *arguments), expected)
    # A plan keeps every size symbolic that the file does.
    actual = run(stoker.build(file, device=device, tune=False), *arguments)
    results = iter(actual if isinstance(actual, tuple) else [actual])
    compare(FAMILIES[family], [[next(results) for _ in each] for each in expected], expected)


@functools.cache
def scripted_numbers():
    parameters = [*tensors(0, torch.float32), "k: int", "r: float"]
    source = source_of(NUMBERS, ["self", *parameters]).replace("aten.", "torch.ops.aten.")
    module = torch.jit.ScriptModule()
    module.define(source)
    return saved(module)


def test_numbers_that_are_known_and_that_vary(device):
    module = stoker.Module(scripted_numbers(), device=device)
    oracle = torch.jit.load(io.BytesIO(scripted_numbers()))
    for k, r in [(3, 1.25), (4, 2.5), (3, 3.5)]:
        arguments = (*tensors(0, torch.float32).values(), k, r)
        with torch.no_grad():
            compare(NUMBERS, run(module, *arguments), oracle(*arguments))


def symbolic(x, k):
    a, b = x.shape
    count = (x > 0).sum().item()
    torch._check(count >= 0)
    torch._assert_async(x.isfinite().all(), "x must be finite")
    sizes = [
        a + b,
        a - b,
        a * k,
        a // 2,
        a % 3,
        a**2,
        -a,
        torch.sym_max(a, b),
        torch.sym_min(a, 4),
        x.numel(),
        x.stride(0),
    ]
    reals = [a / b, torch.sym_float(a) * 0.5, torch.sym_sqrt(a), torch.sym_int(a * 1.5)]
    return (
        x.new_ones(count),
        sizes,
        reals,
        [torch.sym_ite(test, a, b) for test in ((a > 2) & (b < 4), torch.sym_not(a == b))],
    )


@functools.cache
def exported_sizes():
    dynamic = [{0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}, torch.export.Dim.DYNAMIC]
    return exported(module_of(symbolic), (torch.randn(5, 3), 4), dynamic_shapes=dynamic)


def test_arithmetic_on_sizes(device):
    torch.manual_seed(0)
    module = stoker.Module(exported_sizes(), device=device)
    for arguments in [(torch.randn(5, 3), 4), (torch.randn(2, 7), 3), (torch.randn(9, 2), 8)]:
        assert_close(run(module, *arguments), symbolic(*arguments))
    with pytest.raises(stoker.Error, match="x must be finite"):
        run(module, torch.randn(5, 3) / 0, 4)


@functools.cache
def exported_ranges():
    """Export rewrites these calls, but a pass over its graph may add them."""
    module = module_of(lambda x: x.new_ones(torch.sym_int(x.shape[0] * 1.5)))
    program = torch.export.export(module, (torch.ones(4),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    (size,) = program.graph.find_nodes(op="call_function", target=math.trunc)
    size.target = torch.sym_int
    with program.graph.inserting_after(size):
        program.graph.call_function(torch.ops.aten.sym_constrain_range.default, (size,), {"max": 9})
        program.graph.call_function(torch.ops.aten.sym_constrain_range_for_size.default, (size,), {"min": 4})
    torch.export.save(program, file := io.BytesIO())
    return file.getvalue()


def test_ranges_of_sizes(device):
    module = stoker.Module(exported_ranges(), device=device)
    assert_close(run(module, torch.ones(5)), torch.ones(7))
    for size in (2, 7):
        with pytest.raises(stoker.Error, match="outside the range"):
            run(module, torch.ones(size))


def draws(x):
    return torch.rand(x.shape), torch.rand_like(x), torch.randn(x.shape), torch.randn_like(x)


def test_random_numbers_have_their_distributions(device):
    results = torch.stack(
        [
            torch.tensor(each)
            for each in run(stoker.Module(scripted(draws), device=device), torch.zeros(40000))
        ]
    )
    torch.testing.assert_close(results.mean(1), torch.tensor([0.5, 0.5, 0, 0]), rtol=0, atol=0.02)
    torch.testing.assert_close(results.cov(), torch.tensor([1 / 12, 1 / 12, 1, 1]).diag(), rtol=0, atol=0.03)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
def test_bytes_are_resized_as_pytorch_does(device, mode, antialias):
    torch.manual_seed(0)
    picture = torch.randint(256, (1, 3, 48, 64), dtype=torch.uint8)
    module = module_of(lambda x: torch.nn.functional.interpolate(x, (70, 32), mode=mode, antialias=antialias))
    actual = run(stoker.Module(exported(module, (picture,)), device=device), picture)
    # PyTorch's weights have a fixed point, so each of its two passes may round the other way.
    error = (torch.tensor(actual).int() - module(picture)).abs()
    assert error.max() <= 2
    assert (error > 0).float().mean() < 0.02


@functools.cache
def exported_experts():
    import transformers.integrations.moe  # noqa: F401

    arguments = torch.randn(9, 4), torch.randn(3, 4, 5), torch.tensor([2, 2, 9], dtype=torch.int32)
    module = module_of(lambda x, weights, ends: torch.ops.transformers.grouped_mm_fallback(x, weights, ends))
    return exported(module, arguments)


def test_experts_take_any_share_of_the_rows(device):
    torch.manual_seed(0)
    module = stoker.Module(exported_experts(), device=device)
    x, weights = torch.randn(9, 4), torch.randn(3, 4, 5)
    for ends in torch.tensor([[2, 2, 9], [0, 0, 9], [9, 9, 9], [1, 4, 6]], dtype=torch.int32):
        assert_close(
            run(module, x, weights, ends), torch.ops.transformers.grouped_mm_fallback(x, weights, ends)
        )
    for ends in torch.tensor([[2, 1, 9], [2, 3, 10]], dtype=torch.int32):
        with pytest.raises(stoker.Error, match=r"outside its range|beyond the input"):
            run(module, x, weights, ends)


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (torch.nn.functional.cross_entropy, [0, 2], [0, -1]),
        (lambda x, q: x.quantile(q), [0.0, 1.0], [0.5, -0.1]),
    ],
)
def test_a_negative_class_or_quantile_fails_the_run(device, function, good, bad):
    module = stoker.Module(
        exported(module_of(function), (torch.ones(2, 3), torch.tensor(good))), device=device
    )
    with pytest.raises(stoker.Error, match=r"out of range|from 0 to 1"):
        run(module, torch.ones(2, 3), torch.tensor(bad))


def test_a_singular_matrix_fails_the_run(device):
    module = stoker.Module(exported(module_of(lambda x: x.inverse()), (torch.eye(20),)), device=device)
    with pytest.raises(stoker.Error, match="singular"):
        run(module, torch.ones(20, 20))
    assert_close(run(module, torch.eye(20).flip(0) / 4), torch.eye(20).flip(0) * 4)


@pytest.mark.parametrize("save", [exported, traced])
def test_complex_weights(device, save):
    torch.manual_seed(0)
    turns, x = torch.randn(5, 4, dtype=torch.complex64)[1:].T, torch.randn(4, 4)
    module = module_of(lambda x: torch.view_as_real(x * turns))
    assert_close(run(stoker.Module(save(module, (x,)), device=device), x), module(x))


@pytest.mark.parametrize("save", [exported, traced])
def test_a_write_reaches_every_view_of_a_complex_tensor(device, save):
    writes = [
        "pairs = torch.view_as_real(z); z[:2] *= 2; pairs",
        "pairs = torch.view_as_real(z); z.imag[0] = 0; pairs",
        "torch.view_as_real(z)[0] = 0; z.abs()",
        "z = torch.view_as_complex(y); y.mul_(2); z.abs()",
        "torch.view_as_complex(y).real.mul_(2); y",
        "w = z.transpose(0, 1).mul(2); w.contiguous().mul_(2); w.abs()",
        "w = z.T.abs(); w.reshape(-1).mul_(2); v = z.T.flip(0); v.reshape(-1).mul_(2); w, v.abs()",
        "z.mH[0] = 1j; z[None].movedim(0, -1)[1] *= 2; z[0, 0].transpose(0, -1).add_(1); z.real, z.imag",
        "w = torch.add(z, z.flip(0), alpha=3) - torch.sub(y, z, alpha=2j); w.real, w.imag",
        "w = torch.fft.fft(y, dim=0); w.reshape(-1).mul_(2); z.reshape(-1).mul_(3); w.abs(), z.abs()",
        "w = z.conj(); w[1] *= 1j; w.resolve_conj().mul_(2); z.resolve_conj().mul_(3); z.imag, w.angle()",
        "z.to(torch.complex64)[0] = 0; z.to(torch.complex128)[1] = 0; z.clone()[2] = 0; z.abs()",
        "w = z.view(1, 2, 2, 2).contiguous(memory_format=torch.channels_last); z.add_(1); w.abs()",
        "w = torch.stft(y.flatten(), 4, 2, window=y[:, 0], return_complex=True); w.flatten().zero_(); w.real",
        "w = torch.zeros_like(y.t()); w.t().reshape(-1).add_(1); w",
        "pairs = torch.view_as_real(z); z.unsqueeze_(0); z.abs(), pairs",
    ]
    module = module_of(function_of([f"y = x + 1; z = torch.fft.fft(y); {write}" for write in writes], ["x"]))
    torch.manual_seed(0)
    x = torch.randn(4, 2)
    compare(writes, run(stoker.Module(save(module, (x,)), device=device), x), module(x))


@pytest.mark.parametrize("decompose", [False, True])
def test_a_complex_buffer_is_state(device, decompose):
    class Turner(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("z", torch.ones(2, dtype=torch.complex64))

        def forward(self, x):
            return torch.view_as_real(self.z.mul_(torch.polar(x, x))) + 0

    x, oracle = torch.tensor([0.5, 2]), Turner()
    module = stoker.Module(exported(Turner(), (x,), decompose=decompose), device=device)
    for _ in range(3):
        assert_close(run(module, x), oracle(x))


def to_gpu(x):
    return x.cuda() + 1


def test_a_move_to_the_gpu_is_ignored(device):
    assert_close(run(stoker.Module(scripted(to_gpu), device=device), torch.zeros(2)), torch.ones(2))


def test_every_operator_has_a_case():
    manual = (
        (Path(__file__).parents[3] / "docs/operators.md").read_text().partition("## PyTorch's operators")[2]
    )
    rows = re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE)
    listed = {
        name if "::" in name else f"aten::{name}" for row in rows for name in re.findall(r"`(.*?)`", row)
    }
    files = [prepare(family, *variant)[0] for family, variant in itertools.product(FAMILIES, QUICK)]
    files += [
        scripted_numbers(),
        exported_sizes(),
        exported_ranges(),
        exported_experts(),
        scripted(draws),
        scripted(to_gpu),
    ]
    used = set().union(*map(operators_in, files))
    assert len(listed) > 400
    missing = listed - used - {name.removesuffix("_") for name in used}
    assert not missing, " ".join(sorted(missing))
