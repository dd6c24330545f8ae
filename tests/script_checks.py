"""Compares TorchScript files in Stoker and in PyTorch."""

import copy
import io
import zipfile

import numpy as np
import torch

import stoker


def saved(script):
    buffer = io.BytesIO()
    torch.jit.save(script, buffer)
    return buffer.getvalue()


def scripted(code):
    return saved(torch.jit.script(code.eval() if isinstance(code, torch.nn.Module) else code))


def rewritten(file, edit, compression=zipfile.ZIP_STORED):
    """A copy of an archive, with what `edit(name, contents)` gives for each entry."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file)) as source, zipfile.ZipFile(buffer, "w", compression) as target:
        for name in source.namelist():
            target.writestr(name, edit(name.partition("/")[2], source.read(name)))
    return buffer.getvalue()


def to_numpy(value):
    if isinstance(value, torch.Tensor):
        return value.detach().numpy()
    if isinstance(value, dict):
        return {key: to_numpy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(to_numpy, value))
    return value


def assert_same(actual, expected, tolerance=1e-5):
    """Tensors may differ by `tolerance` times the largest expected element."""
    expected = to_numpy(expected)
    assert type(actual) is type(expected)
    if isinstance(expected, np.ndarray):
        allowed = tolerance * np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(actual, expected, rtol=0, atol=allowed, strict=True)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()), tolerance)
    elif isinstance(expected, list | tuple):
        for got, wanted in zip(actual, expected, strict=True):
            assert_same(got, wanted, tolerance)
    elif isinstance(expected, float):
        np.testing.assert_allclose(actual, expected, rtol=tolerance)
    else:
        assert actual == expected


class Pair:
    """One file in both engines, which every call compares."""

    def __init__(self, file, device, tolerance=1e-5):
        self.module = stoker.Module(file, device=device)
        self.oracle = torch.jit.load(io.BytesIO(file))
        self.tolerance = tolerance

    def call(self, method, *arguments, **keywords):
        actual = self.module.call(method, *to_numpy(arguments), **to_numpy(keywords))
        oracle = self.oracle if method == "forward" else getattr(self.oracle, method)
        with torch.no_grad(), torch.jit.optimized_execution(False):
            assert_same(actual, oracle(*copy.deepcopy(arguments), **keywords), self.tolerance)
        return actual

    def __call__(self, *arguments, **keywords):
        return self.call("forward", *arguments, **keywords)


def check(device, code, *calls):
    """Scripts a function or a module, compares each call, and gives the number of engines that they took."""
    pair = Pair(scripted(code), device)
    for arguments in calls:
        pair(*arguments)
    return pair.module.build_count


def check_plan(device, code, shapes, *calls):
    """The same for one plan, where every condition on data must be in the graph."""
    file = scripted(code)
    engine = stoker.load(stoker.build(file, device=device, shapes=shapes, tune=False).serialize())
    oracle = torch.jit.load(io.BytesIO(file))
    for arguments in calls:
        expected = oracle(*copy.deepcopy(arguments))
        assert_same(engine(*to_numpy(arguments)), as_tensors(expected))


def as_tensors(result):
    if isinstance(result, tuple):
        return tuple(map(as_tensors, result))
    return np.array(result) if isinstance(result, int | float) else result


def randn(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))
