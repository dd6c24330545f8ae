import re
import sys

from programs import ROOT, needs_cargo, output_of


@needs_cargo
def test_the_crates_own_tests(build_folder):
    variables = {"STOKER_LIB_DIR": build_folder, "LD_LIBRARY_PATH": build_folder}
    command = ["cargo", "test", "--offline", "--target-dir", build_folder / "rust"]
    assert "a_module_takes_values ... ok" in output_of(*command, cwd=ROOT / "rust", **variables)


def test_its_declarations_are_those_of_the_header():
    def tokens(text):
        return re.findall(r"\w+|[^\s,]", text)

    written = output_of(sys.executable, ROOT / "scripts/rust_bindings.py")
    assert tokens(written) == tokens((ROOT / "rust/src/sys.rs").read_text()), "run `make format`"
