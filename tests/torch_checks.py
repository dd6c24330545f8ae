"""Saves PyTorch modules in each format, and compares what Stoker makes of them."""

import io

import ml_dtypes
import numpy as np
import torch
from torch.utils import _pytree as pytree

from script_checks import saved

# Of the largest expected element.
TOLERANCES = {"float64": 1e-6, "float32": 2e-5, "float16": 8e-3, "bfloat16": 6e-2}


def module_of(forward):
    # TorchScript cannot name a class in a folder called "import".
    return type("Function", (torch.nn.Module,), {"forward": staticmethod(forward), "__module__": "cases"})()


def exported(module, arguments, keywords=None, *, decompose=False, **options):
    program = torch.export.export(module, arguments, keywords, **options)
    buffer = io.BytesIO()
    torch.export.save(program.run_decompositions() if decompose else program, buffer)
    return buffer.getvalue()


def traced(module, arguments):
    with torch.no_grad():
        return saved(torch.jit.trace(module, arguments, check_trace=False, strict=False))


def as_array(tensor):
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().float().numpy().astype(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def run(model, *arguments, **keywords):
    arguments, keywords = pytree.tree_map_only(torch.Tensor, as_array, (arguments, keywords))
    return model(*arguments, **keywords)


def assert_close(actual, expected, tolerance=None):
    """Compares types, shapes and values, through any tuples, lists and dicts."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_close(list(actual.values()), list(expected.values()), tolerance)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for got, wanted in zip(actual, expected, strict=True):
            assert_close(got, wanted, tolerance)
    elif isinstance(expected, torch.Tensor):
        wanted = as_array(expected)
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), f"{actual.dtype} {actual.shape}"
        if expected.is_floating_point():
            tolerance = tolerance or TOLERANCES[wanted.dtype.name]
            actual, wanted = actual.astype(np.float64), wanted.astype(np.float64)
            allowed = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(actual, wanted, rtol=0, atol=allowed)
        else:
            np.testing.assert_array_equal(actual, wanted)
    else:
        assert type(actual) is type(expected)
        assert actual == expected or (
            isinstance(expected, float) and np.isclose(actual, expected, rtol=1e-6)
        ), actual
