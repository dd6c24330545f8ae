import json
from pathlib import Path

import numpy as np
import pytest

from small_models import affine_case, copier

RANGES = "--minShapes=x:1x4,offset:1x3 --optShapes=x:2x4,offset:2x3 --maxShapes=x:8x4,offset:8x3"


@pytest.fixture
def trtexec(cli, device):
    return lambda flags: cli.text("trtexec", f"--device={'cpu' if device == 'cpu' else 0}", *flags.split())


@pytest.fixture
def built(cli, trtexec):
    def build(flags, model="affine.onnx"):
        assert "Latency" not in trtexec(f"--onnx={model} --saveEngine=a.plan --skipInference {flags}")
        return cli.json("inspect", "a.plan")

    return build


def test_a_typical_script(cli, trtexec):
    trtexec(
        f"--onnx=affine.onnx --saveEngine=a.plan --fp16 {RANGES} --workspace=4096 --explicitBatch --buildOnly"
    )
    assert cli.json("inspect", "a.plan")["batch"] == {"min": 1, "opt": 2, "max": 8}
    inputs, expected = affine_case(5)
    for name, array in inputs.items():
        array.tofile(f"{name}.bin")
    text = trtexec(
        "--loadEngine=a.plan --fp16 --shapes=x:5x4,offset:5x3 --loadInputs=x:x.bin,offset:offset.bin"
        " --warmUp=0 --duration=0 --iterations=17 --useCudaGraph --noDataTransfers"
        " --dumpProfile --dumpOutput --exportOutput=out.json"
    )
    assert "fp16, batch 5, 17 runs" in text
    assert "/layer/MatMul" in text
    assert "best: (5)\n" + " ".join(map(str, expected["best"])) in text
    assert json.loads(Path("out.json").read_text())[0] == {
        "name": "y",
        "dimensions": "5x3",
        "values": expected["y"].ravel().tolist(),
    }


@pytest.mark.parametrize(
    ("flags", "precision"),
    [("", "tf32"), ("--noTF32", "fp32"), ("--bf16", "bf16"), ("--fp16 --noTF32", "fp16")],
)
def test_precisions(built, flags, precision):
    assert built(flags)["precision"] == precision


@pytest.mark.parametrize(
    "flags", ["--shapes=x:3x4", "--optShapes=x:3x4 --shapes=offset:3x3", "--shapes=x*:3x4"]
)
def test_one_shape_fixes_the_plan(built, flags):
    assert built(flags)["inputs"][0]["shape"] == [3, 4]


@pytest.mark.parametrize("name", ["in/put:0", "'in/put:0'", "in*"])
def test_names_with_colons(built, name):
    Path("copier.onnx").write_bytes(copier(np.float32, ["n"], "in/put:0"))
    assert built(f"--shapes={name}:7", "copier.onnx")["inputs"][0]["shape"] == [7]


def test_formats_go_in_order_or_to_all(built):
    plan = built("--inputIOFormats=fp16:chw --outputIOFormats=fp16:chw+hwc8,int32:chw")
    assert [each["type"] for each in plan["inputs"] + plan["outputs"]] == ["fp16", "fp16", "fp16", "int32"]


def test_both_the_duration_and_the_iterations_are_minimums(trtexec):
    text = trtexec("--onnx=affine.onnx --warmUp=1 --duration=0.05 --iterations=2")
    assert int(text.split(" runs")[0].split()[-1]) > 2


def test_a_flag_that_changes_no_result_is_a_warning(cli):
    result = cli.finish(0, ["trtexec", "--onnx=affine.onnx", "--buildOnly", "--avgRuns=100"])
    assert result.stderr.startswith("warning: --avgRuns")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--int8", "quantize"),
        ("--best", "--best"),
        ("--sparsity=force", "--sparsity=force"),
        ("--plugins=libmine.so", "--plugins"),
        ("--useDLACore=0", "--useDLACore"),
        ("--fp61", "--fp61"),
        ("--stronglyTyped --fp16", "--stronglyTyped"),
        ("--layerPrecisions=nowhere:fp32", "nowhere"),
        ("--layerPrecisions=/layer/MatMul:int8", "int8"),
        ("--minShapes=x:1x4 --maxShapes=x:8x4", "--optShapes"),
        ("--shapes=z:1x4", "x, offset"),
        ("--shapes=1x4", "NAME:VALUE"),
        ("--shapes=x:1by4", "1by4"),
        ("--inputIOFormats=fp16:hwc8", "hwc8"),
        ("--inputIOFormats=int8:chw", "scale"),
        ("--outputIOFormats=fp16:chw,fp16:chw,fp16:chw", "y, best"),
        ("--workspace=lots", "lots"),
        ("--shapes=x:1000000x4 --memPoolSize=workspace:1K --inputIOFormats=fp16:chw", "scratch"),
        ("--shapes=x:1000000x4 --workspace=0.5 --inputIOFormats=fp16:chw", "scratch"),
        ("--device=99", "cuda:99"),
    ],
)
def test_refusals_save_no_plan(cli, flags, cause):
    message = cli.error("trtexec", "--onnx=affine.onnx", "--saveEngine=a.plan", *flags.split())
    assert cause in message
    assert not Path("a.plan").exists()


def test_a_file_of_another_size_is_refused(cli):
    message = cli.error("trtexec", "--onnx=affine.onnx", "--shapes=x:3x4", "--loadInputs=x:x.npy")
    assert "176 bytes" in message
    assert "fp32 3x4, which is 48 bytes" in message


def test_it_needs_a_file(cli):
    assert "--onnx" in cli.error("trtexec", "--fp16")


def test_a_quoted_name_may_hold_commas_and_integers_keep_their_digits(trtexec):
    Path("model").write_bytes(copier(np.int64, ["n"], "a,b"))
    np.int64([2**62 + 1]).tofile("x.bin")
    trtexec(
        "--onnx=model --shapes='a,b':1 --loadInputs='a,b':x.bin --duration=0 --warmUp=0 --exportOutput=y.json"
    )
    assert json.loads(Path("y.json").read_text())[0]["values"] == [2**62 + 1]


def test_a_star_keeps_every_layer_in_fp32(built):
    assert built("--fp16 --layerPrecisions=*:fp32")["precision"] == "fp32"


def test_a_loaded_plan_is_not_saved_over_the_model(cli, built):
    built("")
    assert "the model itself" in cli.error(
        "trtexec", "--onnx=affine.onnx", "--loadEngine=a.plan", "--saveEngine=affine.onnx"
    )
