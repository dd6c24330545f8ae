"""Prints rust/src/sys.rs, the declarations of <stoker/c_api.h> in Rust. Format it with rustfmt.

It reads only the plain C that the header is written in, so that the crate needs no bindgen.
"""

import re
from collections.abc import Iterator
from pathlib import Path

HEADER = Path(__file__).parents[1] / "include/stoker/c_api.h"

PREAMBLE = """\
//! The C interface itself, which `<stoker/c_api.h>` documents.
// Written by scripts/rust_bindings.py.
#![allow(missing_docs, non_camel_case_types)]

use std::ffi::{c_char, c_void};
"""

SCALARS = {"char": "c_char", "double": "f64", "size_t": "usize", "void": "c_void"}
SCALARS |= {f"{c}int{bits}_t": f"{rust}{bits}" for c, rust in (("", "i"), ("u", "u")) for bits in (32, 64)}


def rust_type(text: str) -> str:
    base, *levels = text.split("*")
    name = base.split()[-1]
    result = SCALARS.get(name, name)
    for pointee in [base, *levels][: len(levels)]:
        result = f"*{'const' if 'const' in pointee.split() else 'mut'} {result}"
    return result


def signature(result: str, parameters: str) -> str:
    listed = [] if parameters == "void" else [": ".join(declared(each)[0]) for each in parameters.split(",")]
    return f"({', '.join(listed)})" + ("" if result.strip() == "void" else f" -> {rust_type(result)}")


def declared(text: str) -> list[tuple[str, str]]:
    """The names in a declaration, each with its type."""
    if callback := re.fullmatch(r"(.+)\(\*(\w+)\)\((.+)\)", text):
        return [(callback[2], f'Option<unsafe extern "C" fn{signature(callback[1], callback[3])}>')]
    kind, names = re.findall(r"^(.*?[ *])(\w+(?:, \w+)*)$", text.strip())[0]
    return [("type_" if name == "type" else name, rust_type(kind)) for name in names.split(", ")]


def translate(statement: str) -> Iterator[str]:
    if opaque := re.fullmatch(r"struct (\w+)|typedef struct (\w+) \2", statement):
        yield f"#[repr(C)] #[derive(Debug)] pub struct {opaque[1] or opaque[2]} {{ _opaque: [u8; 0] }}\n"
    elif struct := re.fullmatch(r"typedef struct \w+ \{(.*); \} (\w+)", statement):
        fields = [f"pub {name}: {kind}" for line in struct[1].split(";") for name, kind in declared(line)]
        yield f"#[repr(C)] #[derive(Clone, Copy, Debug)] pub struct {struct[2]} {{ {', '.join(fields)} }}\n"
    elif statement.startswith("typedef "):
        yield from (
            f"pub type {name} = {kind};\n" for name, kind in declared(statement.removeprefix("typedef "))
        )
    elif statement.startswith("enum "):
        yield from (f"pub const {name}: i32 = {n};" for name, n in re.findall(r"(\w+) = (\d+)", statement))
        yield ""
    else:
        raise ValueError(f"cannot translate: {statement}")


def main() -> None:
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", HEADER.read_text(), flags=re.DOTALL)
    text = " ".join(re.sub(r"//.*|^#.*", "", text, flags=re.MULTILINE).split())
    statements = [each.strip() for each in re.findall(r"((?:[^;{]|\{.*?\})+);", text)]
    print(PREAMBLE)
    functions = []
    for statement in statements:
        if function := re.fullmatch(r"STOKER_API (.*?)(\w+)\( ?(.*)\)", statement):
            functions.append(f"pub fn {function[2]}{signature(function[1], function[3])};")
        else:
            print(*translate(statement), sep="\n")
    print('extern "C" {', *functions, "}", sep="\n")


if __name__ == "__main__":
    main()
