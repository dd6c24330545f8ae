import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import stoker
from small_models import affine_case, assert_same, copier, from_text

TYPES = ["bool", "uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]
TYPES += ["float16", ml_dtypes.bfloat16, "float32", "float64"]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 3)])
def test_every_type_passes_through(device, dtype, shape):
    x = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape).astype(dtype)
    engine = stoker.build(copier(dtype, shape), device=device)
    assert_same(engine.run({"x": x}), {"y": x})
    assert_same(engine.run({"x": x[()]}), {"y": x})  # A scalar, where there are no dimensions.


@pytest.fixture(scope="module")
def any_shape(device):
    return stoker.build(copier(np.int32, ["a", "b", "c"]), device=device)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(order=st.permutations(range(3)), slices=st.tuples(*[st.slices(5)] * 3))
def test_strides_are_honoured(any_shape, order, slices):
    x = np.arange(125, dtype=np.int32).reshape(5, 5, 5).transpose(order)[slices]
    assert_same(any_shape.run({"x": x}), {"y": x})


def test_read_only_broadcast_and_unaligned_inputs(any_shape):
    broadcast = np.broadcast_to(np.arange(3, dtype=np.int32), (2, 2, 3))
    unaligned = np.frombuffer(bytes(range(49)), np.int32, offset=1).reshape(2, 2, 3)
    for x in (broadcast, unaligned):
        assert_same(any_shape.run({"x": x}), {"y": x})


def test_torch_tensors_stay_on_their_device(engine, device):
    inputs, expected = affine_case(3)
    outputs = engine.run({name: torch.from_numpy(x).to(device) for name, x in inputs.items()})
    y = torch.from_dlpack(outputs["y"])
    assert (y.device.type, y.data_ptr()) == (device, outputs["y"].data_ptr())
    assert_same(outputs, expected)


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.float16, torch.int64])
def test_dlpack_copies_nothing_either_way(device, dtype):
    original = torch.ones(4, 6, dtype=dtype, device=device)[1:, ::2]
    back = torch.from_dlpack(stoker.Tensor(original))
    assert (back.data_ptr(), back.dtype, back.stride()) == (original.data_ptr(), dtype, original.stride())


def test_tensors_move_between_devices(device):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensor = stoker.Tensor.empty((2, 3), "fp32", device)
    tensor.copy_from(x)
    assert (tensor.shape, tensor.dtype) == ((2, 3), "fp32")
    assert_same({"x": tensor.to("cpu").numpy()}, {"x": x})


def test_a_tensor_holds_its_array_and_a_run_does_not(any_shape):
    x = np.zeros((1, 2, 3), np.int32)
    watcher = weakref.ref(x)
    any_shape(x)
    tensor = stoker.Tensor(x)
    del x
    assert watcher() is not None
    del tensor
    gc.collect()
    assert watcher() is None


def test_a_lazily_negated_tensor_is_refused():
    engine = stoker.build(copier(np.float32, [1]), device="cpu")
    negated = torch.tensor([1 + 2j]).conj().imag
    with pytest.raises(stoker.Error, match="resolve_neg"):
        engine(negated)
    assert engine(negated.resolve_neg()).numpy() == -2


@pytest.mark.parametrize(
    ("operator", "function"),
    [("And", np.logical_and), ("Or", np.logical_or), ("Xor", np.logical_xor), ("Equal", np.equal)],
)
def test_any_byte_but_zero_is_true_on_the_cpu(operator, function):
    model = from_text(f"g (bool[99] a, bool[99] b) => (bool[99] y) {{ y = {operator}(a, b) }}")
    a, b = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 255]), (2, 99))
    y = stoker.build(model.SerializeToString(), device="cpu")(a.view(bool), b.view(bool))
    np.testing.assert_array_equal(y.view(np.uint8), function(a != 0, b != 0))


def test_dlpack_may_ask_for_a_copy():
    x = np.float32([1, 2])
    copy = np.from_dlpack(stoker.Tensor(x), copy=True)
    assert copy.tolist() == [1, 2]
    assert not np.shares_memory(copy, x)


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.int64])
def test_copies_between_any_strides(dtype):
    random = np.random.default_rng(0)

    def strided(shape):
        order, steps = random.permutation(len(shape)), random.choice([1, 1, 2, -1], len(shape))
        whole = random.integers(0, 99, (shape * abs(steps))[order]).astype(dtype).transpose(np.argsort(order))
        return whole[tuple(slice(None, None, step) for step in steps)]

    for _ in range(200):
        shape = random.choice([1, 2, 3, 5, 40], random.integers(1, 4))
        shape[random.integers(len(shape))] *= random.choice([1, 37])
        source, target = strided(shape), strided(shape)
        stoker.Tensor(target).copy_from(source)
        np.testing.assert_array_equal(target, source)
