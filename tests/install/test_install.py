import re
import shutil

import pytest

from programs import DIGITS, ROOT, compile_with_pkg_config, needs_cargo, output_of, run_rust


@pytest.fixture(scope="module")
def plan(prefix, tmp_path_factory):
    path = tmp_path_factory.mktemp("plan") / "digits.plan"
    output_of(prefix / "bin/stoker", "build", DIGITS / "digits.onnx", "-o", path, "--no-tune")
    return path


def library(prefix, name):
    return next(prefix.glob(f"lib*/lib{name}.so"))


def test_programs_build_with_find_package(prefix, plan, tmp_path):
    source, build = shutil.copytree(ROOT / "examples", tmp_path / "source"), tmp_path / "build"
    output_of("cmake", "-S", source, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build, "--target", "chain_engines", "read_digit")
    assert "reads a 7" in output_of(build / "chain_engines", DIGITS / "digits.onnx", DIGITS / "seven.npy")
    assert "reads a 7" in output_of(build / "read_digit", plan, DIGITS / "seven.npy")


def test_strict_c_builds_with_pkg_config_and_the_runtime_alone(prefix, plan, tmp_path):
    source = tmp_path / "read_digit.c"
    shutil.copy(DIGITS / source.name, source)
    program = compile_with_pkg_config(
        "cc -std=c99 -Wall -Wextra -pedantic -Werror", source, prefix, "stoker-runtime"
    )
    assert "reads a 7" in output_of(program, plan, DIGITS / "seven.npy")
    assert "libstoker.so" not in output_of("ldd", program)


@needs_cargo
def test_rust_builds_on_the_runtime_alone(prefix, plan, tmp_path):
    source = (ROOT / "rust/examples/read_digit.rs").read_text()
    assert "reads a 7" in run_rust(source, tmp_path, prefix, plan, DIGITS / "seven.npy", features=[])
    assert "libstoker_runtime.so" in output_of("ldd", tmp_path / "target/debug/program")


def test_the_runtime_is_small_and_links_nothing_of_nvidias(prefix, tmp_path):
    output_of("strip", library(prefix, "stoker_runtime"), "-o", tmp_path / "stripped.so")
    assert (tmp_path / "stripped.so").stat().st_size < 5e6
    for name in ("stoker", "stoker_runtime"):
        needed = re.findall(r"NEEDED +(\S+)", output_of("objdump", "-p", library(prefix, name)))
        assert needed
        assert not [each for each in needed if each.startswith(("libcu", "libnv"))]


def exported(path):
    lines = output_of("nm", "--dynamic", "--defined-only", "--demangle", path).splitlines()
    return {line.split(maxsplit=2)[2] for line in lines}


def test_only_public_names_are_exported(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/stoker").iterdir())
    words = set(re.findall(r"\w+", headers))
    for symbol in exported(library(prefix, "stoker")):
        public = re.match(
            r"(?:(?:typeinfo|typeinfo name|vtable) for )?(?:stoker::(?![a-z_]+::)|(?=stoker_))(\w+)", symbol
        )
        assert public, symbol
        assert public[1] in words, symbol


def test_the_c_interface_splits_where_its_header_says(prefix):
    runtime, rest = (prefix / "include/stoker/c_api.h").read_text().split("// ---- Building")
    for name, text in {"stoker_runtime": runtime, "stoker": runtime + rest}.items():
        functions = {symbol for symbol in exported(library(prefix, name)) if symbol.startswith("stoker_")}
        assert functions == set(re.findall(r"STOKER_API [^(]*?(\w+)\(", text))
