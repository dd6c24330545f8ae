"""Attributes that a method changes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import stoker
from script_checks import Pair, check_plan, randn, scripted

STREAM = [(randn(3, seed=seed),) for seed in range(6)]


class Smoother(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.ones(3))
        self.calls = 0
        self.peak = 0.25

    def forward(self, x):
        self.mean.mul_(0.5).add_(x)
        self.calls += 1
        if bool(x.max() > self.peak):
            self.peak = float(x.max())
        return self.mean / self.calls, self.peak


class Outer(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Smoother()

    def forward(self, x):
        return self.inner(x)

    @torch.jit.export
    def reset(self):
        self.inner.mean.zero_()
        self.inner.calls = 0


class History(nn.Module):
    seen: list[Tensor]

    def __init__(self):
        super().__init__()
        self.seen = []

    def forward(self, x):
        self.seen.append(x)
        self.seen = self.seen[-2:]
        return torch.stack(self.seen)


class Cached(nn.Module):
    scale: float | None

    def __init__(self):
        super().__init__()
        self.scale = None
        self.offsets = [torch.ones(3)]

    def forward(self, x):
        self.offsets = [offset.to(x.device, x.dtype) for offset in self.offsets]
        scale = self.scale
        if scale is None:
            scale = 1 / x.size(0)
            self.scale = scale
        return x * scale + self.offsets[0]


def test_state_lasts_between_calls_and_methods(device):
    pair = Pair(scripted(Outer()), device)
    for _ in range(2):
        for arguments in STREAM:
            pair(*arguments)
        pair.call("reset")
    builds = pair.module.build_count
    for arguments in STREAM:
        pair(*arguments)
    assert pair.module.build_count == builds


def test_state_does_not_share_the_callers_memory(device):
    module = stoker.Module(scripted(History()), device=device)
    x = np.zeros(3, np.float32)
    module(x)[:] = 7
    x += 1
    assert module(x).tolist() == [[0, 0, 0], [1, 1, 1]]


def test_state_may_change_its_form(device):
    pair = Pair(scripted(History()), device)
    for arguments in STREAM:
        pair(*arguments)


def test_threads_take_turns_with_state(device):
    class Ticket(nn.Module):
        def __init__(self):
            super().__init__()
            self.count = 0

        def forward(self):
            self.count += 1
            return self.count

    module = stoker.Module(scripted(Ticket()), device=device)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: module(), range(100))) == list(range(1, 101))


def test_a_context_holds_a_plans_state(device):
    file = scripted(Outer())
    engine = stoker.load(stoker.build(file, device=device, shapes={"x": (3,)}, tune=False).serialize())
    assert [binding.name for binding in engine.bindings] == ["x", "output[0]", "output[1]"]
    pairs = [(engine.create_context(), torch.jit.script(Outer())) for _ in range(2)]
    for turn, (x,) in enumerate(STREAM):
        context, oracle = pairs[turn % 3 == 0]
        binding = context.bind({"x": x.numpy()})
        binding.run()
        mean, peak = (np.from_dlpack(output) for output in binding.outputs().values())
        expected = oracle(x)
        np.testing.assert_allclose(mean, expected[0], rtol=1e-6)
        assert peak == expected[1]


def test_a_cache_is_no_state(device):
    check_plan(device, Cached(), {"x": (3,)}, *STREAM)


def test_a_plan_refuses_state_that_changes_its_form():
    with pytest.raises(stoker.Error, match=r'changes the attribute "seen".*Module'):
        stoker.build(scripted(History()), device="cpu", shapes={"x": (3,)})
