import pytest

from scripts.check_includes import violations


@pytest.mark.parametrize(
    ("file", "header", "is_allowed"),
    [
        ("src/runtime/cuda/a.cpp", "base/error.h", True),
        ("src/runtime/a.cpp", "ir/graph.h", False),
        ("src/codegen/cuda/a.cpp", "eval/evaluate.h", True),
        ("src/codegen/a.cpp", "codegen/cuda/target.h", False),
        ("src/passes/a.cpp", "import/onnx/import.h", False),
        ("src/base/a.cpp", "../ir/graph.h", False),
        ("src/unknown/a.cpp", "vector", False),
        ("cli/a.cpp", "stoker/engine.h", True),
        ("cli/a.cpp", "base/error.h", False),
    ],
)
def test_directions(tmp_path, file, header, is_allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include "{header}"\n')
    assert len(list(violations(tmp_path))) == (0 if is_allowed else 1)
