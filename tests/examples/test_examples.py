import subprocess
import sys
from pathlib import Path

import pytest

import stoker
from bench.export import export
from bench.models import MODELS, Size, outputs_of

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_demo_reads_its_seven(device, tmp_path):
    stoker.build(EXAMPLES / "digits/digits.onnx", device=device).save(tmp_path / "digits.plan")
    assert "reads a 7" in output_of(sys.executable, EXAMPLES / "digits/classify.py", tmp_path / "digits.plan")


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
