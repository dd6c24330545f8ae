"""The options that choose the CPU's kernels."""

import os
import subprocess
import sys

import numpy as np
import pytest

import stoker
from onnx_checks import build, from_text

# bf16 would round each of these to 1, and fp32 sums them exactly.
X = np.full((4, 64), 1 + 2**-10, np.float32)
EXACT = 64 + 2**-4

RUN_PLAN = f"""import sys, numpy, stoker
print(stoker.load(sys.argv[1])(numpy.full({X.shape}, {X.item(0)}, "f")).max())"""


@pytest.fixture
def model():
    text = "g (float[4, 64] x) => (float[4, 32] y) { y = MatMul(x, w) }"
    result = from_text(text, w=np.ones((64, 32), np.float32))
    result.graph.node[0].name = "layer"
    return result


def test_a_kept_node_is_not_rounded_to_bf16(model):
    assert (build(model, precision="bf16", keep_fp32=["layer"])(X) == EXACT).all()


def test_a_cap_at_avx2_leaves_no_bf16_instructions(model, tmp_path):
    build(model, precision="bf16").save(tmp_path / "plan")
    printed = subprocess.check_output(
        [sys.executable, "-c", RUN_PLAN, tmp_path / "plan"], env=os.environ | {"STOKER_MAX_CPU_ISA": "avx2"}
    )
    assert float(printed) == EXACT


def test_an_unknown_cap_is_refused(model, monkeypatch):
    monkeypatch.setenv("STOKER_MAX_CPU_ISA", "avx3")
    with pytest.raises(stoker.Error, match='STOKER_MAX_CPU_ISA is "avx3"'):
        build(model)
