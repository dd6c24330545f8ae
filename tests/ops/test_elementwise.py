"""Compositions at their special values, against PyTorch."""

import torch

import stoker
from torch_checks import assert_close, module_of, run, traced


def test_atan2_of_zeros_infinities_and_nan(device: str) -> None:
    special = torch.tensor([0.0, -0.0, 1, -1, 2, torch.inf, -torch.inf, torch.nan])
    y, x = (column.contiguous() for column in torch.cartesian_prod(special, special).T)
    module = stoker.Module(traced(module_of(lambda y, x: torch.atan2(y, x)), (y, x)), device=device)
    assert_close(run(module, y, x), torch.atan2(y, x))
