import io
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from small_models import copier


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def copy_through(cli, array, content):
    Path("copier.onnx").write_bytes(copier(array.dtype, array.shape))
    Path("in.npy").write_bytes(content)
    cli.text("run", "copier.onnx", "--device", "cpu", "--input", "in.npy", "--output-dir", ".")
    return np.load("y.npy")


VALUES = np.arange(24).reshape(2, 3, 4)
ARRAYS = [
    VALUES.astype(code) for code in ["?", "u1", "i1", "<u2", ">i2", ">u4", "i4", "u8", ">i8", ">f2", ">f8"]
]
ARRAYS += [np.asfortranarray(VALUES, ">f4"), np.array(2.5), np.zeros((0, 3), "f4"), np.arange(5)]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype.str}{array.shape}")
def test_types_orders_and_ranks(cli, array):
    native = array.astype(array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(copy_through(cli, array, saved(array)), native, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_header_versions(cli, version):
    np.testing.assert_array_equal(copy_through(cli, VALUES, saved(VALUES, version)), VALUES)


def test_bfloat16(cli):
    array = VALUES.astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(copy_through(cli, array, saved(array)).view(array.dtype), array)


def with_shape(text):
    good = saved(np.zeros((3, 4), "f4"))
    return good.replace(b"(3, 4), }".ljust(len(text)), text)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "too short"),
        (b"1.0,2.0,3.0\n", "not a .npy file"),
        (b"PK\x03\x04 an archive", ".npz"),
        (saved(VALUES)[:-1], "cut short"),
        (saved(VALUES)[:40], "too short"),
        (saved(VALUES).replace(b"NUMPY\x01", b"NUMPY\x09"), "version 9"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "limit"),
        (saved(VALUES.astype("c8")), "c8"),
        (saved(np.array([None])), "|O"),
        (saved(np.zeros(2, [("a", "f4")])), "records"),
        (with_shape(b"(3, -4),}"), "-4"),
        (with_shape(b"(99999999999,),}"), "cut short"),
        (with_shape(b"(99999999999, 99999999999),}"), "99999999999"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(cli, content, cause):
    Path("bad.npy").write_bytes(content)
    message = cli.error("run", "affine.onnx", "--input", "x=bad.npy")
    assert "bad.npy" in message
    assert cause in message
