import re
import sys

import pytest

import stoker
from bench.export import export
from bench.models import MODELS, Size, outputs_of
from programs import DIGITS, ROOT, output_of

EXAMPLES = ROOT / "examples"


def test_python_and_c_read_the_demos_seven(build_folder, device, tmp_path):
    plan = tmp_path / "digits.plan"
    stoker.build(DIGITS / "digits.onnx", device=device).save(plan)
    assert "reads a 7" in output_of(sys.executable, DIGITS / "classify.py", plan)
    assert "reads a 7" in output_of(build_folder / "examples/read_digit", plan, DIGITS / "seven.npy")


def test_the_detector_loop_follows_the_squares(build_folder, device, tmp_path):
    output_of(sys.executable, EXAMPLES / "detector/make_model.py", tmp_path / "squares.onnx")
    text = output_of(build_folder / "examples/detector_loop", tmp_path / "squares.onnx", device)
    expected = []
    for time in range(6):
        expected += [(time, 8, 12 * time)] + [(time, 32 + 8 * time, 100)] * (time % 2)
    assert [
        tuple(map(int, box)) for box in re.findall(r"frame (\d+): top (\d+), left (\d+)", text)
    ] == expected
    assert re.match(f"On {device}.*no wait", text)


def test_chained_engines(build_folder, device):
    text = output_of(
        build_folder / "examples/chain_engines", DIGITS / "digits.onnx", DIGITS / "seven.npy", device
    )
    assert re.match(f"Stoker on {device}.* reads a 7", text)


def test_a_torchscript_call_with_tuples(build_folder, device, tmp_path):
    output_of(sys.executable, EXAMPLES / "torchscript/make_window.py", tmp_path / "window.pt")
    *calls, last = output_of(
        build_folder / "examples/call_with_tuples", tmp_path / "window.pt", device
    ).splitlines()
    for top, line in zip(range(4), calls, strict=True):
        shades = [min((8 * row + column) / 32, 1) for row in (top, top + 1) for column in (4, 5, 6)]
        assert line == f"top {top}, {4 - top} rows below: " + " ".join(f"{shade:g}" for shade in shades)
    assert last.startswith(f"2 builds on {device}")


def test_torch_tensors(device):
    text = output_of(sys.executable, EXAMPLES / "torch_tensors.py", device)
    assert re.match(f"Stoker on {device}.* reads a 7\n.* it is a 7", text)


def test_batch_range_against_the_cpu(build_folder, tmp_path):
    model = MODELS["odd_channels"]
    export(model, model.create(), tmp_path / "model.onnx", size=None)
    assert "batch 32" in output_of(
        build_folder / "examples/batch_range", tmp_path / "model.onnx", "fp32", "1e-4"
    )


@pytest.mark.models
def test_batch_range_against_pytorch(build_folder, tmp_path):
    model = MODELS["resnet50"]
    module, inputs = model.create(), model.inputs(Size(batch=32))
    path, files = tmp_path / "model.onnx", [tmp_path / "inputs.bin", tmp_path / "expected.bin"]
    export(model, module, path, size=None)
    for file, tensor in zip(files, [*inputs.values(), *outputs_of(module, inputs)], strict=True):
        tensor.numpy().tofile(file)
    assert "batch 32" in output_of(build_folder / "examples/batch_range", path, "fp32", "1e-4", *files)


@pytest.mark.models
def test_classify_picture(device):
    assert " cat" in output_of(sys.executable, EXAMPLES / "classify_picture.py", "--device", device)


@pytest.mark.models
def test_search_sentences(device):
    assert "Knead the dough" in output_of(
        sys.executable, EXAMPLES / "search_sentences.py", "--device", device
    )
