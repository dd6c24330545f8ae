import json
import subprocess

import numpy as np
import pytest

from small_models import affine, affine_case


class Command:
    def __init__(self, program):
        self.program = program

    def run(self, arguments):
        return subprocess.run(
            [self.program, *map(str, arguments)], capture_output=True, text=True, timeout=120
        )

    def finish(self, status, arguments):
        result = self.run(arguments)
        assert result.returncode == status, result.stderr
        return result

    def text(self, *arguments):
        return self.finish(0, arguments).stdout

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def error(self, *arguments, status=1):
        return self.finish(status, arguments).stderr


@pytest.fixture
def cli(build_folder, tmp_path, monkeypatch):
    """The command, in a folder that holds affine.onnx and its inputs for a batch of 3."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "affine.onnx").write_bytes(affine())
    for name, x in affine_case(3)[0].items():
        np.save(name, x)
    return Command(build_folder / "stoker")
