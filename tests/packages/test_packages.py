"""Each way to install the Python package, in a new environment outside the checkout."""

import json
import shutil
import sys

import pytest

from programs import DIGITS, ROOT, output_of

PROGRAM = """
import sys, numpy, stoker
assert stoker.__file__.startswith(sys.prefix), stoker.__file__
print(stoker.build(sys.argv[1])(numpy.load(sys.argv[2])).argmax())
"""


@pytest.fixture(autouse=True)
def _apart_from_the_checkout(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "cache"))
    # Beside the sources, as `make` builds, so that a compiler cache can serve all three installs.
    monkeypatch.setenv("SKBUILD_BUILD_DIR", "build-wheel")


@pytest.fixture
def programs(tmp_path):
    output_of(sys.executable, "-m", "venv", tmp_path / "environment")
    return tmp_path / "environment/bin"


def check_install(programs):
    assert (
        output_of(programs / "python", "-c", PROGRAM, DIGITS / "digits.onnx", DIGITS / "seven.npy") == "7\n"
    )
    output_of(programs / "stoker", "build", DIGITS / "digits.onnx", "-o", "digits.plan")
    report = json.loads(
        output_of(programs / "stoker", "run", "digits.plan", "-i", DIGITS / "seven.npy", "--json")
    )
    assert report["outputs"][0]["shape"] == [1, 10]
    package = next(programs.parent.glob("lib/*/site-packages/stoker"))
    assert {"py.typed", "_core.pyi", "ray.py"} <= {path.name for path in package.iterdir()}
    assert "License-Expression: Apache-2.0" in next(package.parent.glob("stoker-*/METADATA")).read_text()


def test_from_the_folder(programs):
    output_of(programs / "pip", "install", ".", cwd=ROOT)
    check_install(programs)


def test_from_git(programs):
    output_of(programs / "pip", "install", f"git+file://{ROOT}")
    check_install(programs)


def test_from_a_wheel_with_nvidias_own(programs, tmp_path):
    output_of(programs / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    shutil.rmtree(ROOT / "build-wheel")
    output_of(programs / "pip", "install", f"{next(tmp_path.glob('stoker-*.whl'))}[cuda]")
    check_install(programs)

    build = (
        "import stoker, sys; stoker.build(sys.argv[1], gpu='sm_87'); print(open('/proc/self/maps').read())"
    )
    mapped = output_of(programs / "python", "-c", build, DIGITS / "digits.onnx").split()
    compilers = {path for path in mapped if "libnvrtc" in path}
    assert compilers
    assert all(path.startswith(str(programs.parent)) for path in compilers)
