from pathlib import Path

import pytest

import stoker
from programs import output_of


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """Runs a test on each device."""
    if request.param == "cuda" and stoker.gpu_count() == 0:
        pytest.skip("this machine has no GPU")
    return request.param


@pytest.fixture(scope="session")
def build_folder():
    """The CMake build that the package under test belongs to."""
    return Path(stoker.__file__).parents[2]


@pytest.fixture(scope="session")
def prefix(build_folder, tmp_path_factory):
    """That build, installed in one place and then moved to another."""
    folder = tmp_path_factory.mktemp("installed")
    output_of("cmake", "--install", build_folder, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")
