"""Plans that earlier releases saved. These files never change: `keep_plans.py` only adds folders."""

from pathlib import Path

import numpy as np
import pytest

import stoker
from onnx_checks import assert_close
from small_models import affine

KEPT = Path(__file__).parent / "kept"
PLANS = sorted(KEPT.glob("*/*.plan"))
each_plan = pytest.mark.parametrize("plan", PLANS, ids=lambda plan: str(plan.relative_to(KEPT)))


def arrays_for(plan):
    with np.load(plan.with_suffix("").with_suffix(".npz")) as arrays:
        return dict(arrays)


def target_of(plan):
    return plan.suffixes[0].removeprefix(".")


def format_version(contents):
    return int.from_bytes(contents[8:12], "little")


def test_every_format_version_has_plans():
    newest = format_version(stoker.build(affine(), device="cpu").serialize())
    assert {format_version(plan.read_bytes()) for plan in PLANS} == set(range(1, newest + 1))


@each_plan
def test_a_kept_plan_describes_itself(plan):
    info = stoker.inspect(plan)
    assert info.target == target_of(plan)
    assert [binding.name for binding in info.bindings] == list(arrays_for(plan))


@each_plan
def test_a_kept_plan_gives_its_outputs(plan):
    if target_of(plan) not in ("cpu", stoker.build(affine(), tune=False).target):
        pytest.skip("this machine has no GPU of the plan's architecture")
    engine = stoker.load(plan)
    arrays = arrays_for(plan)
    outputs = engine.run({binding.name: arrays[binding.name] for binding in engine.inputs})
    assert_close(list(outputs.values()), [arrays[binding.name] for binding in engine.outputs])
