"""Runs other programs for the tests."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DIGITS = ROOT / "examples/digits"

needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")


def output_of(*command, cwd=None, **variables):
    """`variables` are added to the environment."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_rust(source, folder, prefix, *arguments, features=("compiler",)):
    """Builds and runs a program of its own in `folder`, which uses the crate on an installed Stoker."""
    (folder / "Cargo.toml").write_text(f"""
        package = {{ name = "program", version = "0.1.0", edition = "2021" }}
        bin = [{{ name = "program", path = "main.rs" }}]
        [dependencies]
        stoker = {{ path = "{ROOT}/rust", default-features = false, features = {list(features)} }}
    """)
    (folder / "main.rs").write_text(source)
    libraries = next(prefix.glob("lib*"))
    command = ["cargo", "run", "--offline", "--quiet", "--", *arguments]
    return output_of(*command, cwd=folder, PKG_CONFIG_PATH=libraries / "pkgconfig", LD_LIBRARY_PATH=libraries)


def compile_with_pkg_config(compiler, source, prefix, package):
    """Gives the program, which is beside its source."""
    libraries = next(prefix.glob("lib*"))
    flags = output_of("pkg-config", "--cflags", "--libs", package, PKG_CONFIG_PATH=libraries / "pkgconfig")
    output_of(
        *compiler.split(), source, "-o", source.with_suffix(""), *flags.split(), f"-Wl,-rpath,{libraries}"
    )
    return source.with_suffix("")
