import pytest

import stoker
from small_models import affine


@pytest.fixture(scope="session")
def engine(device):
    shapes = {"x": [(1, 4), (2, 4), (8, 4)], "offset": [(1, 3), (2, 3), (8, 3)]}
    return stoker.build(affine(), device=device, shapes=shapes)
