import os
import subprocess

import stoker
from small_models import affine


def test_an_attached_tool_sees_each_step(build_folder, device, tmp_path):
    engine = stoker.build(affine(), device=device, shapes={"x": (2, 4)}, tune=False)
    engine.save(tmp_path / "a.plan")
    command = [build_folder / "stoker", "bench", tmp_path / "a.plan", "--runs", "1", "--warm-up", "0"]
    environment = os.environ | {"NVTX_INJECTION64_PATH": str(build_folder / "libnvtx_tool.so")}
    events = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    names = [" ".join([step.kind, *step.nodes]) for step in engine.steps]
    assert {event for event in events if event.startswith("push")} == {
        f"push Stoker: {x}" for x in ["run", *names]
    }
    assert events.count("pop Stoker") == len(events) / 2
