import itertools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from small_models import affine, affine_case, assert_same, copier

INPUTS = ["--input", "x=x.npy", "--input", "offset=offset.npy"]
RANGES = ["--shape", "x=1x4:2x4:8x4", "--shape", "offset=1x3:2x3:8x3"]


@pytest.fixture
def plan(cli, device):
    assert "affine.plan" in cli.text("build", *RANGES, "affine.onnx", "-o", "affine.plan", "--device", device)
    return "affine.plan"


def test_runs_a_plan_and_a_model(cli, plan, device):
    for file in (plan, "affine.onnx"):
        report = cli.json("run", file, *INPUTS, "--device", device, "--output-dir", f"out/{file}")
        outputs = {output["name"]: np.load(output["file"]) for output in report["outputs"]}
        assert report["device"].startswith(device)
        assert_same(outputs, affine_case(3)[1])


def test_run_shows_values_where_it_writes_no_files(cli, plan):
    before = set(Path().iterdir())
    last_line = cli.text("run", plan, *INPUTS).splitlines()[-1]
    assert last_line.split() == ["best", "int64", "3", *map(str, affine_case(3)[1]["best"])]
    assert set(Path().iterdir()) == before


def test_a_plan_may_come_through_a_pipe(cli, plan):
    def piped(command, *options):
        arguments = [cli.program, command, "/dev/stdin", *options]
        return subprocess.run(
            arguments, input=Path(plan).read_bytes(), capture_output=True, check=True
        ).stdout

    assert json.loads(piped("inspect", "--json")) == cli.json("inspect", plan)
    assert piped("run", *INPUTS).decode() == cli.text("run", plan, *INPUTS)


def test_inspect(cli, plan, device):
    report = cli.json("inspect", plan)
    assert report == cli.json("inspect", "affine.onnx", *RANGES, "--device", device) | {
        "steps": report["steps"]
    }
    assert report["batch"] == {"min": 1, "opt": 2, "max": 8}
    assert [(y["name"], y["type"], y["shape"], y["max"]) for y in report["outputs"]] == [
        ("y", "fp32", [-1, 3], [8, 3]),
        ("best", "int64", [-1], [8]),
    ]
    text = cli.text("inspect", plan, "--steps")
    assert "min 1x4, opt 2x4, max 8x4" in text
    assert "/layer/MatMul" in text


def test_builds_and_inspects_for_an_absent_gpu(cli):
    cli.text(
        "build", "affine.onnx", "-o", "a.plan", "--gpu", "sm_87", "--precision", "fp16", "--io-type", "x=fp16"
    )
    report = cli.json("inspect", "a.plan")
    assert (report["target"], report["precision"], report["inputs"][0]["type"]) == ("sm_87", "fp16", "fp16")
    assert report["batch"]["max"] is None


@pytest.mark.parametrize(
    ("flags", "batch"),
    [([], 2), (["--batch", 7], 7), (["--shape", "offset=4x3"], 4), (INPUTS, 3), (INPUTS[:2], 3)],
)
def test_bench(cli, plan, flags, batch):
    report = cli.json("bench", plan, "--runs", 20, "--warm-up", 0, *flags)
    assert (report["batch"], report["runs"]) == (batch, 20)
    assert report["shapes"] == {"x": [batch, 4], "offset": [batch, 3]}
    assert 0 < report["min_us"] <= report["median_us"] <= report["p99_us"]
    assert report["samples_per_second"] > 0


def test_profile(cli, plan):
    profile = cli.json("bench", plan, "--runs", 1, "--profile")["profile"]
    product = next(step for step in profile["steps"] if "/layer/MatMul" in step["nodes"])
    assert product["operations"] >= 2 * 2 * 4 * 3
    assert product["floor_us"] >= 0.999e6 * product["bytes"] / profile["peak_bytes_per_second"] > 0


def test_profile_away_from_the_optimum_gives_times_alone(cli, plan):
    flags = ["bench", plan, "--runs", 1, "--warm-up", 0, "--profile", "--batch", 3]
    assert all("us" in step and "floor_us" not in step for step in cli.json(*flags)["profile"]["steps"])
    assert "/layer/MatMul" in cli.text(*flags)


def test_trace(cli, plan):
    cli.text("bench", plan, "--runs", 1, "--warm-up", 0, "--trace", "trace.json")
    slices = [each for each in json.loads(Path("trace.json").read_text())["traceEvents"] if each["ph"] == "X"]
    assert [each["args"] for each in slices] == cli.json("inspect", plan)["steps"]
    assert all(a["ts"] + a["dur"] == b["ts"] for a, b in itertools.pairwise(slices))


def test_progress_shows_only_on_a_terminal(cli):
    arguments = ["build", "affine.onnx", "-o", "a.plan", "--device", "cpu"]
    assert cli.finish(0, arguments).stderr == ""
    screen, terminal = os.openpty()
    subprocess.run([cli.program, *arguments], stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    while b"Built" not in shown:
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert b"optimising" in shown
    assert b" " * 79 + b"\rBuilt a.plan" in shown


@pytest.mark.parametrize(
    ("array", "causes"), [(np.zeros((3, 4)), ["fp32", "fp64"]), (np.zeros((3, 5), "f4"), ["4", "[3, 5]"])]
)
def test_a_file_that_does_not_fit_is_refused_naming_both(cli, plan, array, causes):
    np.save("x.npy", array)
    for file in (plan, "affine.onnx"):
        message = cli.error("run", file, *INPUTS)
        assert all(cause in message for cause in ['"x"', *causes]), message


def test_names_stay_text(cli):
    names = ["../up", "/root", "a/b", "a%2Fb", "..", 'q"\x1b[2J\n', "y:0"]
    Path("names.onnx").write_bytes(copier(np.float32, [3, 4], "in/put:0=a", names))
    Path("x.npy").rename("k=v.npy")
    flags = ["names.onnx", "--input", "in/put:0=a=k=v.npy", "--shape", "in/put:0=a=3x4"]
    report = cli.json("run", *flags, "--output-dir", "out")
    assert [output["name"] for output in report["outputs"]] == names
    assert sorted(Path(output["file"]) for output in report["outputs"]) == sorted(Path("out").iterdir())
    assert "\x1b" not in cli.text("run", *flags) + cli.text("inspect", "names.onnx", "--steps")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("inspect absent.onnx", "absent.onnx"),
        ("inspect x.npy", "x.npy"),
        ("inspect affine.onnx --device tpu", "tpu"),
        ("inspect affine.onnx --shape 1x4", "NAME=VALUE"),
        ("inspect affine.onnx --shape x=1,4", "1,4"),
        ("inspect affine.onnx --shape x=-1x4", "-1x4"),
        ("inspect affine.onnx --shape x=1x4:2x4", "MIN:OPT:MAX"),
        ("inspect affine.onnx --shape x=1x4 --shape x=2x4", "twice"),
        ("build affine.onnx -o absent/a.plan", "absent/a.plan"),
        ("build affine.onnx -o ./affine.onnx", "the model itself"),
        ("run affine.onnx --input x=x.npy", "--input offset=FILE.npy"),
        ("run affine.plan", "--input x=FILE.npy --input offset=FILE.npy"),
        ("run affine.onnx --input z=x.npy", "x, offset"),
        ("run affine.plan --input x=absent.npy", "absent.npy"),
        ("run affine.plan --input x=offset.npy --input offset=x.npy", '"x"'),
        ("run affine.plan --input x=x.npy --input offset=offset.npy --output-dir x.npy", "x.npy"),
        ("bench affine.plan --precision fp16", "--precision"),
        ("bench affine.plan --batch 9", "1..8"),
        ("bench affine.plan --shape z=1", '"z"'),
        ("build affine.onnx -o a.plan --shape x=99999x4 --io-type x=int8 --memory-limit 1KiB", "scratch"),
        ("bench affine.plan --trace absent/trace.json --runs 1", "absent/trace.json"),
    ],
)
def test_bad_input_names_its_cause(cli, plan, arguments, cause):
    message = cli.error(*arguments.split())
    assert message.startswith("error: ")
    assert cause in message
    assert Path("affine.onnx").read_bytes() == affine()


@pytest.mark.parametrize("arguments", ["", "build affine.onnx", "bench affine.onnx --runs 0", "run a --what"])
def test_bad_usage(cli, arguments):
    assert "--help" in cli.error(*arguments.split(), status=2)


@pytest.mark.parametrize("command", ["run --memory-limit 1.5G", "bench --runs 1 --warm-up 0", "check"])
def test_an_input_may_come_through_a_pipe(cli, command):
    arguments = [
        cli.program,
        *command.split(),
        "affine.onnx",
        "-i",
        "x=/dev/stdin",
        "-i",
        "offset=offset.npy",
    ]
    assert subprocess.run(arguments, input=Path("x.npy").read_bytes()).returncode == 0


def test_standard_output_takes_a_plan_and_may_be_full(cli):
    arguments = [cli.program, "build", "affine.onnx", "--device", "cpu", "-o"]
    with open("/dev/full", "wb") as full:
        assert subprocess.run([*arguments, "plan"], stdout=full).returncode == 1
    for name in ("/dev/stdout", "/dev/fd/1"):
        assert subprocess.check_output([*arguments, name]) == Path("plan").read_bytes()


def test_odd_paths_and_long_names(cli):
    Path("model").write_bytes(copier(np.float32, [3, 4], targets=["/" * 99]))
    Path("x.npy").rename("date=1.npy")
    (output,) = cli.json("run", "model", "-i", "date=1.npy", "--output-dir", "out")["outputs"]
    assert output["file"] == "out/%output0.npy"
    np.testing.assert_array_equal(np.load(output["file"]), np.load("date=1.npy"))


def test_flags_that_cannot_hold_are_refused(cli, plan):
    assert "has a batch of 3" in cli.error("bench", plan, *INPUTS, "--batch", 8)
    assert "not a size" in cli.error("run", plan, *INPUTS, "--memory-limit=-1", status=2)


@pytest.mark.parametrize(("flags", "tunes"), [([], True), (["--tune"], True), (["--no-tune"], False)])
def test_a_build_is_tuned_unless_told_otherwise(cli, device, flags, tunes, monkeypatch, tmp_path):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    log = cli.finish(0, ["build", "affine.onnx", "-o", "plan", "--device", device, "-v", *flags]).stderr
    assert ("tuning step" in log) == (tunes and device != "cpu")
