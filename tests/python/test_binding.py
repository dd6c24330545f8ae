import numpy as np
import pytest

import stoker
from small_models import affine_case, assert_same


def test_each_run_reads_and_writes_the_bound_arrays(engine):
    inputs, _ = affine_case(4)
    y = np.empty((4, 3), np.float32)
    binding = engine.create_context().bind(inputs, {"y": y})
    for seed in (1, 2):
        fresh, expected = affine_case(4, seed)
        for name, x in inputs.items():
            x[...] = fresh[name]
        binding.run()
        assert_same(binding.outputs(), expected)
        assert np.shares_memory(binding.outputs()["y"], y)
        assert isinstance(binding.outputs()["best"], np.ndarray)


def test_runs_on_a_stream_with_new_buffers_each_time(engine, device):
    stream = stoker.Stream(device)
    context = engine.create_context()
    binding = context.bind()
    runs = []
    for batch in (1, 5, 8, 5):
        inputs, expected = affine_case(batch, seed=len(runs))
        tensors = {name: stoker.Tensor(x).to(device) for name, x in inputs.items()}
        for name, tensor in tensors.items():
            binding.bind_input(name, tensor)
        binding.bind_output("y", stoker.Tensor.empty((batch, 3), "fp32", device))
        binding.bind_output("best", device)
        binding.run_async(stream)
        runs.append((tensors, binding.outputs(), expected))
    stream.synchronize()
    context.check()
    for _, outputs, expected in runs:
        assert_same(outputs, expected)


def test_cleared_inputs_must_be_bound_again(engine):
    inputs, expected = affine_case(2)
    binding = engine.create_context().bind(inputs)
    binding.clear_inputs()
    with pytest.raises(stoker.Error, match='"x"'):
        binding.run()
    for name, x in inputs.items():
        binding.bind_input(name, x)
    binding.run()
    assert_same(binding.outputs(), expected)


def test_output_shapes(engine):
    context = engine.create_context()
    context.prepare(5)
    assert context.output_shapes(5) == context.output_shapes([(5, 4), (5, 3)]) == [(5, 3), (5,)]


def test_profile_times_every_step(engine):
    inputs, expected = affine_case(2)
    binding = engine.create_context().bind(inputs)
    assert len(binding.profile()) == len(engine.steps)
    assert_same(binding.outputs(), expected)
