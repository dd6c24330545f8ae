import json
import math
import subprocess
import sys

import pytest

from bench.case import Case, Result, Settings
from bench.models import Size
from bench.workers import Worker


def test_reports_each_case_and_goes_on_after_a_failure(device, tmp_path, pytestconfig):
    # No position embedding reaches a length of 600.
    flags = (
        f"--device {device} --models minilm_l6 odd_channels --lengths 600 --seconds 0.05 --no-tune --profile"
    )
    command = [
        sys.executable,
        "-m",
        "bench",
        *flags.split(),
        "--cache",
        tmp_path,
        "--json",
        tmp_path / "out.json",
    ]
    finished = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert finished.returncode == 1, finished.stderr
    assert "FAILED" in finished.stdout

    failed, passed = json.loads((tmp_path / "out.json").read_text())["results"]
    assert failed["failures"]
    assert (passed["failures"], passed["is_accurate"]) == ([], True)
    (peer,) = passed["peers"].values()
    assert passed["speedup"] == peer["median_us"] / passed["stoker"]["median_us"]
    assert len(passed["profile"]) == passed["steps"]


def test_a_process_that_dies_before_its_turn_costs_one_result(monkeypatch):
    monkeypatch.setattr("bench.workers.Trial", lambda case, settings: None)
    worker = Worker(Case("any", "fp32", Size()), Settings("cpu"), timeout=60)
    assert worker.wait() is None
    worker.stop()
    assert worker.measure().failures == ["its process ended with status -9"]


@pytest.mark.parametrize(
    ("precision", "errors", "pytorch_errors", "verdict"),
    [
        ("fp32", [9e-5], [1e-6], True),
        ("fp32", [2e-4], [1e-3], False),
        ("fp16", [1.4e-3], [1e-3], True),
        ("fp16", [1e-3, 1.6e-3], [1e-2, 1e-3], False),
        ("fp16", [1e-3], [], False),
        ("fp16", [math.nan], [1e-3], False),
        ("fp16", [1e-2], [math.inf], False),
        ("fp16", [], [1e-3], False),
    ],
)
def test_accuracy_rule(precision, errors, pytorch_errors, verdict):
    result = Result(Case("any", precision, Size()), errors=errors, pytorch_errors=pytorch_errors)
    assert result.is_accurate == verdict
