import io

import numpy as np

import stoker
from small_models import affine, affine_case, overflowing


def test_a_sound_model_passes(device):
    report = stoker.check(io.BytesIO(affine()), affine_case(3)[0], device=device, precision="fp16")
    assert (report.passes, report.tolerance, report.first_node) == (True, 1e-2, None)
    assert [(output.name, output.error) for output in report.outputs] == [("y", 0), ("best", 0)]


def test_the_inputs_decide_where_it_diverges(device):
    model, x = overflowing(np.float16), np.random.default_rng(0).normal(size=(4, 64))
    gpu = {"gpu": "sm_80"} if device == "cpu" else {"device": device}

    def first_node(scale):
        node = stoker.check(model, {"x": (scale * x).astype(np.float16)}, **gpu).first_node
        return node and node.name

    assert first_node(0.001) is None
    assert first_node(1) in {"grow", "grow/abs", "shrink"}
    assert first_node(1000) in {"second", "second/abs", "grow"}
