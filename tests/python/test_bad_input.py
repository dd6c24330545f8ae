import io

import numpy as np
import pytest
import torch

import stoker
from script_checks import scripted
from small_models import affine, affine_case, assert_same, from_text


def refusal(call, *args, **options):
    with pytest.raises(stoker.Error) as caught:
        call(*args, **options)
    return caught.value


@pytest.mark.parametrize("call", [stoker.build, stoker.load, stoker.inspect, stoker.Module])
def test_missing_file_and_folder(call, tmp_path):
    for path in (tmp_path / "absent.bin", tmp_path):
        error = refusal(call, path)
        assert error.code == "io"
        assert path.name in str(error)
    assert "a path, bytes or a binary file" in str(refusal(call, 7))


@pytest.mark.parametrize("content", [b"", b"plain text\n", bytes(range(255, 0, -1))])
def test_neither_model_nor_plan(content):
    assert refusal(stoker.build, content).code == "invalid_model"
    assert refusal(stoker.load, content).code == "invalid_plan"


def test_model_and_plan_swapped(engine):
    assert refusal(stoker.load, affine()).code == "invalid_plan"
    assert "plan" in str(refusal(stoker.build, engine.serialize()))


def test_plan_cut_short(engine):
    assert refusal(stoker.load, io.BytesIO(engine.serialize()[:-1])).code == "invalid_plan"


def test_file_objects_that_fail():
    assert "must be bytes" in str(refusal(stoker.load, io.StringIO("opened as text")))
    closed = io.BytesIO()
    closed.close()
    with pytest.raises(ValueError, match="closed file"):
        stoker.load(closed)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "tpu"}, "tpu"),
        ({"device": "cuda:99"}, "cuda|CUDA|GPU"),
        ({"precision": "int3"}, "int3"),
        ({"precison": "fp16"}, "precison"),
        ({"threads": "many"}, "threads"),
        ({"threads": -1}, "threads"),
        ({"keep_fp32": "node"}, "keep_fp32"),
        ({"gpu": "sm_1"}, "sm_1"),
        ({"shapes": [(1, 4)]}, "shapes"),
        ({"shapes": {"z": (1, 4)}}, '"z"'),
        ({"shapes": {"x": (1, 5)}}, '"x"'),
        ({"shapes": {"x": [(1, 4), (2, 4)]}}, '"x"'),
        ({"shapes": {"x": [(4, 4), (2, 4), (1, 4)]}}, '"x"'),
        ({"io_types": {"z": "fp16"}}, '"z"'),
        ({"io_types": {"x": "fp12"}}, "fp12"),
        ({"io_types": {"x": np.complex64}}, "complex64"),
        ({"io_types": {"x": 16}}, "16"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(stoker.Error, match=cause):
        stoker.build(affine(), **options)


def test_unsupported_operators_are_listed_together():
    model = from_text("g (float[2] x) => (float[2] y) { t = Frobnicate(x)  y = Twiddle(t) }")
    error = refusal(stoker.build, model.SerializeToString())
    assert error.code == "unsupported"
    assert "Frobnicate" in str(error)
    assert "Twiddle" in str(error)


GOOD, EXPECTED = affine_case(2)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"x": GOOD["x"]}, '"offset"'),
        (GOOD | {"z": GOOD["x"]}, '"z"'),
        (GOOD | {"x": GOOD["x"].astype(np.float64)}, '"x".*fp64'),
        (GOOD | {"x": GOOD["x"].astype(np.complex64)}, '"x".*complex64'),
        (GOOD | {"x": GOOD["x"].astype(GOOD["x"].dtype.newbyteorder())}, '"x".*byte order'),
        (GOOD | {"x": None}, '"x"'),
        (GOOD | {"x": "text"}, '"x"'),
        (GOOD | {"x": [[1.0], [1.0, 2.0]]}, '"x"'),
        (GOOD | {"x": GOOD["x"][0]}, '"x"'),
        (GOOD | {"x": GOOD["offset"]}, '"x"'),
        (GOOD | {"offset": GOOD["offset"][:1]}, '"offset"'),
        (affine_case(9)[0], r"9 .*1\.\.8"),
        (GOOD["x"], "dict"),
    ],
)
def test_bad_inputs_leave_the_engine_usable(engine, inputs, cause):
    with pytest.raises(stoker.Error, match=cause):
        engine.run(inputs)
    assert_same(engine.run(GOOD), EXPECTED)


class Total(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.zeros(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.total.add_(x).clone()

    @torch.jit.export
    def scaled(self, factor: torch.Tensor) -> torch.Tensor:
        return self.total * factor


def test_a_refused_call_leaves_a_plans_state(device: str) -> None:
    engine = stoker.build(scripted(Total()), device=device, shapes={"x": (2,)}, tune=False)
    for count, wrong in enumerate([np.ones(2, "f8"), np.ones(3, "f4"), np.ones((), "f4")], start=1):
        assert engine(np.ones(2, "f4")).tolist() == [count, count]
        assert refusal(engine, wrong).code == "invalid_argument"


def test_only_forwards_arguments_go_by_its_names() -> None:
    module = stoker.Module(scripted(Total()), device="cpu")
    assert '"x" must be' in str(refusal(module, object()))
    assert '"argument" must be' in str(refusal(module.call, "scaled", object()))


def test_wrong_number_of_inputs(engine):
    assert "2 inputs (x, offset)" in str(refusal(engine, GOOD["x"]))
    assert "twice" in str(refusal(engine, GOOD["x"], x=GOOD["x"]))
    assert '"z"' in str(refusal(engine, GOOD["x"], z=GOOD["x"]))


@pytest.mark.parametrize(
    "target",
    [
        np.zeros((1, 3), np.float32),
        np.zeros((2, 3), np.float64),
        np.frombuffer(bytes(24), np.float32).reshape(2, 3),
        [[0.0] * 3] * 2,
    ],
    ids=["small", "type", "read-only", "list"],
)
def test_bad_outputs_are_left_untouched(engine, target):
    context = engine.create_context()
    with pytest.raises(stoker.Error, match='"y"'):
        context.bind(GOOD, {"y": target}).run()
    assert not np.any(target)
    binding = context.bind(GOOD)
    binding.run()
    assert_same(binding.outputs(), EXPECTED)
