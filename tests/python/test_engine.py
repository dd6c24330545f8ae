import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import stoker
from small_models import affine, affine_case, assert_same, copier, from_text


@pytest.mark.parametrize("batch", [1, 5, 8])
def test_runs_by_name_and_by_position(engine, batch):
    inputs, expected = affine_case(batch)
    assert_same(engine.run(dict(reversed(inputs.items()))), expected)
    results = engine(*inputs.values())
    assert [type(result) for result in results] == [np.ndarray, np.ndarray]
    assert_same(dict(zip(expected, results, strict=True)), expected)


def test_one_output_comes_alone(device):
    engine = stoker.build(copier(np.int64, [2]), device=device)
    assert engine([3, 4]).tolist() == [3, 4]


def test_describes_itself(engine, device):
    assert engine.device == {"cpu": "cpu", "cuda": "cuda:0"}[device]
    assert [(b.index, b.name, b.is_input, b.dtype, b.shape) for b in engine.bindings] == [
        (0, "x", True, "fp32", (-1, 4)),
        (1, "offset", True, "fp32", (-1, 3)),
        (2, "y", False, "fp32", (-1, 3)),
        (3, "best", False, "int64", (-1,)),
    ]
    assert engine.inputs + engine.outputs == engine.bindings
    assert engine.binding("y") == engine.binding(2)
    assert engine.binding("y").range == ((1, 3), (2, 3), (8, 3))
    assert engine.binding("x").bytes_per_sample == 16
    assert [engine.binding(key) for key in ("z", 4, -1)] == [None] * 3
    assert (engine.batch, engine.precision, engine.is_async) == ((1, 2, 8), "fp32", True)
    assert engine.metadata["purpose"] == "tests"
    assert repr(engine) == f"Engine({engine.target}, fp32: x, offset -> y, best)"
    assert any("/layer/MatMul" in step.nodes for step in engine.steps)


@pytest.fixture(params=["str", "path", "bytes", "bytearray", "memoryview", "file"])
def as_source(request, tmp_path):
    def convert(content):
        path = tmp_path / "naïve file.bin"
        path.write_bytes(content)
        in_memory = {"bytes": bytes, "bytearray": bytearray, "memoryview": memoryview, "file": io.BytesIO}
        return {"str": str(path), "path": path}.get(request.param) or in_memory[request.param](content)

    return convert


def test_every_kind_of_source(engine, device, as_source):
    inputs, expected = affine_case(3)
    plan = engine.serialize()
    assert_same(stoker.load(as_source(plan)).run(inputs), expected)
    assert stoker.inspect(as_source(plan)).bindings == engine.bindings
    assert_same(stoker.build(as_source(affine()), device=device).run(inputs), expected)
    assert_same(stoker.Module(as_source(affine()), device=device).run(inputs), expected)


def test_saves_what_it_serializes(engine, tmp_path):
    engine.save(tmp_path / "a.plan")
    assert (tmp_path / "a.plan").read_bytes() == engine.serialize()


def test_io_types_and_precision(device):
    types = dict.fromkeys(["x", "offset", "y"], "fp16")
    engine = stoker.build(affine(), device=device, precision="fp16", io_types=types, tune=False, gpu=None)
    inputs, expected = affine_case(2)
    outputs = engine.run({name: x.astype(np.float16) for name, x in inputs.items()})
    assert_same(outputs, expected | {"y": expected["y"].astype(np.float16)})


def test_builds_for_a_gpu_that_is_absent():
    engine = stoker.build(affine(), gpu="sm_87")
    assert not engine.can_run
    assert stoker.inspect(engine.serialize()).target == "sm_87"


def test_outputs_outlive_later_runs_and_the_engine(engine):
    own = stoker.load(engine.serialize())
    results = [own.run(affine_case(4, seed)[0]) for seed in range(5)]
    del own
    for seed, result in enumerate(results):
        assert_same(result, affine_case(4, seed)[1])


def test_threads_share_an_engine(engine):
    cases = [affine_case(1 + seed % 8, seed) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(engine.run, [inputs for inputs, _ in cases])
    for result, (_, expected) in zip(results, cases, strict=True):
        assert_same(result, expected)


def test_output_sized_by_data(device):
    model = from_text("g (int64[4] x) => (int64[1, n] y) { y = NonZero(x) }").SerializeToString()
    engine = stoker.build(model, device=device)
    assert engine.outputs[0].is_sized_by_data
    assert engine([0, 7, 0, 7]).tolist() == [[1, 3]]
    assert engine([0, 0, 0, 0]).shape == (1, 0)


def test_module_builds_twice_for_any_number_of_sizes(device):
    module = stoker.Module(affine(), device=device)
    assert module.input_names == ["x", "offset"]
    for batch in (2, 3, 4, 9):
        inputs, expected = affine_case(batch)
        assert_same(dict(zip(expected, module(*inputs.values()), strict=True)), expected)
    assert module.build_count == 2


def test_log_callback_reports_the_chosen_device():
    messages = []
    stoker.set_log_callback(lambda level, message: messages.append((level, message)))
    try:
        stoker.build(affine())
    finally:
        stoker.set_log_callback(None)
    assert any(level == "info" and stoker.default_device() in message for level, message in messages)


def test_a_call_takes_inputs_by_name_too(engine):
    inputs, expected = affine_case(2)
    for outputs in (engine(**inputs), engine(inputs["x"], offset=inputs["offset"])):
        assert_same(dict(zip(expected, outputs, strict=True)), expected)


@pytest.mark.parametrize(
    ("given", "name"),
    [(np.float16, "fp16"), (np.dtype("int32"), "int32"), (ml_dtypes.bfloat16, "bf16"), ("float64", "fp64")],
)
def test_types_may_be_numpys(given, name):
    assert stoker.build(affine(), device="cpu", io_types={"x": given}).inputs[0].dtype == name
    assert stoker.Tensor.empty([1], given).dtype == name


def test_an_engine_pickles(device):
    engine = pickle.loads(pickle.dumps(stoker.build(affine(), device=device)))
    inputs, expected = affine_case(3)
    assert_same(engine.run(inputs), expected)
    assert len({*engine.bindings, *engine.bindings}) == 4


def test_a_list_of_arrays_gives_an_inputs_rows(engine):
    inputs, expected = affine_case(3)
    assert_same(engine.run({name: list(rows) for name, rows in inputs.items()}), expected)


def test_an_output_that_is_listed_twice_comes_twice(device):
    text = "g (float[2] x) => (float[2] y, float[2] y, float[2] z) { y = Neg(x) z = Abs(x) }"
    model = from_text(text)
    model.graph.node[1].output[0] = model.graph.output[2].name = "y#2"
    x = np.float32([1, -2])
    outputs = stoker.build(model.SerializeToString(), device=device).run({"x": x})
    assert_same(outputs, {"y": -x, "y#3": -x, "y#2": abs(x)})
