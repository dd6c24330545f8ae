from pathlib import Path

import pytest

import stoker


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
