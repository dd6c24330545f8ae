import json
from pathlib import Path

import numpy as np
import pytest

from small_models import from_text, overflowing


def failure(cli, *arguments):
    return json.loads(cli.finish(3, ["check", *arguments, "--json"]).stdout)


@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_a_sound_model_passes(cli, device, precision):
    flags = [
        "affine.onnx",
        "--device",
        device,
        "--precision",
        precision,
        "-i",
        "x=x.npy",
        "-i",
        "offset=offset.npy",
    ]
    report = cli.json("check", *flags)
    assert (report["passed"], report["first_node"]) == (True, None)
    assert report["outputs"] == [{"name": "y", "error": 0}, {"name": "best", "error": 0}]


@pytest.fixture
def gpu(device):
    """The flags for a GPU, or for the CPU's imitation of one."""
    return ["--gpu", "sm_80"] if device == "cpu" else ["--device", device]


def test_names_where_a_model_in_halves_overflows(cli, gpu):
    Path("model.onnx").write_bytes(overflowing(np.float16))
    report = failure(cli, "model.onnx", *gpu)
    assert report["outputs"] == [{"name": "last.abs", "error": None}]
    # The overflow shows where the result is stored, or where it is next read.
    assert report["first_node"]["name"] in {"grow", "grow/abs", "shrink"}
    assert (
        f'diverge is "{report["first_node"]["name"]}"' in cli.finish(3, ["check", "model.onnx", *gpu]).stdout
    )


def test_keeping_the_nodes_that_it_names_mends_fp16(cli, gpu):
    Path("model.onnx").write_bytes(overflowing(np.float32))
    flags, kept = ["model.onnx", *gpu, "--precision", "fp16"], []
    while (result := cli.run(["check", *flags, "--json"])).returncode == 3:
        kept.append(json.loads(result.stdout)["first_node"]["name"])
        assert len(kept) == len(set(kept))
        flags += ["--keep-fp32", kept[-1]]
    assert result.returncode == 0, result.stderr
    assert kept
    assert all(node.startswith(("grow", "shrink")) for node in kept)


@pytest.mark.parametrize(("precision", "least"), [("tf32", 1e-4), ("bf16", 1e-3)])
def test_types_with_fp32s_range_only_round(cli, gpu, precision, least):
    Path("model.onnx").write_bytes(overflowing(np.float32))
    flags = ["model.onnx", *gpu, "--precision", precision, "--shape", "x=64x64"]
    assert cli.json("check", *flags)["outputs"][0]["error"] > least
    assert failure(cli, *flags, "--tolerance", 1e-5)["first_node"]["name"] == "first"


def test_a_plan_against_its_model_and_another(cli, device):
    for name, body in {"root": "Sqrt", "other": "Exp"}.items():
        model = from_text(f"g (float[4] x) => (float[4] y) {{ t = Abs(x)  y = {body}(t) }}")
        Path(f"{name}.onnx").write_bytes(model.SerializeToString())
    cli.text("build", "root.onnx", "-o", "root.plan", "--device", device)
    assert cli.json("check", "root.plan", "--model", "root.onnx")["passed"]
    report = failure(cli, "root.plan", "--model", "other.onnx")
    assert report["outputs"][0]["error"] > 0.1
    assert report["first_node"] is None
    assert cli.json("check", "root.plan", "--model", "other.onnx", "--tolerance", 10)["passed"]


def test_a_plan_alone_must_be_whole_and_finite(cli, device):
    Path("log.onnx").write_bytes(
        from_text("g (float[3, 4] x) => (float[3, 4] y) { y = Log(x) }").SerializeToString()
    )
    cli.text("build", "log.onnx", "-o", "log.plan", "--device", device)
    np.save("ones.npy", np.ones((3, 4), "f4"))
    assert cli.json("check", "log.plan", "-i", "ones.npy")["passed"]
    assert failure(cli, "log.plan", "-i", "x.npy")["outputs"] == [
        {"name": "y", "is_finite": False, "repeats": True}
    ]
    assert cli.json("check", "log.onnx", "-i", "x.npy", "--device", device)["passed"], (
        "both sides have those NaNs"
    )
    Path("log.plan").write_bytes(Path("log.plan").read_bytes()[:-1])
    assert "cut short" in cli.error("check", "log.plan")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--tolerance -1", "tolerance"), ("--model affine.onnx", "--model"), ("--keep-fp32 nowhere", "nowhere")],
)
def test_bad_flags(cli, flags, cause):
    assert cause in cli.error("check", "affine.onnx", *flags.split())


@pytest.mark.parametrize(("port", "tolerance"), [("x=fp16", 1e-4), ("y=fp16", 1e-2), ("y=int32", 1e-4)])
def test_the_tolerance_suits_the_types_of_the_outputs(cli, port, tolerance):
    assert cli.json("check", "affine.onnx", "--io-type", port, "--device", "cpu")["tolerance"] == tolerance


def test_doubles_whose_squares_overflow_are_compared(cli):
    for operator in ("Abs", "Neg"):
        model = from_text(f"g (double[1] x) => (double[1] y) {{ y = {operator}(x) }}")
        Path(operator).write_bytes(model.SerializeToString())
    np.save("x", [1e200])
    cli.text("build", "Abs", "-o", "plan", "--device", "cpu")
    assert failure(cli, "plan", "--model", "Neg", "-i", "x.npy")["outputs"] == [{"name": "y", "error": 2}]
