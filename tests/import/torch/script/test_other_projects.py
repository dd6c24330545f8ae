"""Files that tch-rs saved, where a folder beside the checkout has them."""

from pathlib import Path

import numpy as np
import pytest

import stoker
from script_checks import assert_same

FOLDER = Path(__file__).parents[5] / "shared" / "torchscript"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="there is no ../shared/torchscript")


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("name", "method", "arguments", "expected"),
    [
        ("foo", "forward", (floats(3, 1, 4, 1, 5), floats(7)), floats(55, 51, 57, 51, 59)),
        ("foo1", "forward", (np.array(42), np.array(1337)), np.array(1421)),
        ("foo2", "forward", (np.array(42), np.array(1337)), (np.array(1421), np.array(-1295))),
        ("foo3", "forward", (np.arange(1.0, 6.0),), np.array(120.0)),
        ("foo4", "forward", ((2.0, 3.0, 4),), 14.0),
        ("foo5", "forward", (["foo", "bar", "foobar"],), ["fo", "ba", "fooba"]),
        ("foo8", "generate", ({"foo": floats(1), "bar": floats(2, 3)},), (floats(1), floats(2, 3))),
    ],
)
def test_values(device, name, method, arguments, expected):
    assert_same(stoker.Module(FOLDER / f"{name}.pt", device=device).call(method, *arguments), expected, 0)


def test_a_method_of_a_result(device):
    assert stoker.Module(FOLDER / "foo6.pt", device=device)(floats(3, 4, 5)).call("y").tolist() == [6, 8, 10]


def test_a_result_as_an_argument(device):
    module = stoker.Module(FOLDER / "foo7.pt", device=device)
    made = module.call("make_input_object", floats(1, 2, 3), floats(4, 5, 6))
    assert module.call("add_them", made).tolist() == [5, 7, 9]
