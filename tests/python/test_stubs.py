import ast
from pathlib import Path

from stoker import _core


def public(names):
    return {name for name in names if not name.startswith("_")}


def declared(body):
    names = (
        node.target.id if isinstance(node, ast.AnnAssign) else getattr(node, "name", "_") for node in body
    )
    return public(names)


def test_the_stubs_name_what_the_extension_has():
    stubs = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
    assert declared(stubs.body) == public(vars(_core))
    for node in stubs.body:
        if isinstance(node, ast.ClassDef) and node.name in public(vars(_core)) - {"Error"}:
            assert declared(node.body) == public(vars(getattr(_core, node.name)))
