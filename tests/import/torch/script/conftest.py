import pytest


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("ignore:`torch.jit.* is deprecated"))
    item.add_marker(pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning"))
