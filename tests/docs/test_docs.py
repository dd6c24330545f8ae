"""Runs each page's code. Its blocks in one language make one program, which starts with its `GIVEN`."""

import os
import re
import sys

import pytest

from manual import PAGES, code_of, furnish
from programs import compile_with_pkg_config, needs_cargo, output_of, run_rust

CPP_HELPERS = """
    const stoker::Device device = stoker::default_device();
    const stoker::OwnedStream stream(device);
    const std::int64_t batch = 2;
    using enum stoker::DataType;
    std::vector<stoker::Tensor> kept;
    const auto zeros = [&](stoker::DataType type, stoker::Shape shape, stoker::Device place) {
      const stoker::Tensor host(type, shape);
      std::memset(host.data(), 0, host.bytes());
      return kept.emplace_back(host.to(place));
    };
"""

# What the prose takes the reader to have.
GIVEN = {
    ("README.md", "cpp"): """
        stoker::build("examples/digits/digits.onnx").save("digits.plan");
        void* pixels = zeros(uint8, {batch, 64}, device).data();
        void* probabilities = zeros(fp32, {batch, 10}, device).data();
    """,
    ("cpp.md", "cpp"): """
        void* images = zeros(fp16, {batch, 3, 640, 640}, device).data();
        void* pixels = zeros(fp16, {batch, 3, 640, 640}, stoker::cpu()).data();
        const auto my_scores = zeros(fp32, {batch, 3}, device), room_for_all = zeros(fp32, {3, 4}, device);
        void *boxes = room_for_all.data(), *scores = my_scores.data();
        const auto count = zeros(int64, {}, device), frames = zeros(uint8, {1, 224, 224, 3}, stoker::cpu());
        const auto ids = zeros(int64, {1, 5}, device), mask = ids;
    """,
    ("c.md", "c"): """
        stoker_tensor *zeros = NULL, *room = NULL;
        const stoker_device anywhere = {0};
        CHECK(stoker_tensor_create(STOKER_UINT8, (stoker_shape){(int64_t[]){64}, 1}, anywhere, &zeros));
        CHECK(stoker_tensor_create(STOKER_FP32, (stoker_shape){(int64_t[]){10}, 1}, anywhere, &room));
        void *pixels = stoker_tensor_data(zeros), *probabilities = stoker_tensor_data(room);
        const stoker_stream stream = NULL;
    """,
    ("rust.md", "rust"): """
        let device = if stoker::gpu_count() > 0 { stoker::Device::Cuda(0) } else { stoker::Device::Cpu };
        let stream = stoker::Stream::new(device)?;
        let zeros = View::new(&[0_u8; 64], &[64])?;
        let buffers = [zeros.to(device)?, zeros.to(device)?];
        let (input, output) = (buffers[0].as_ptr(), buffers[1].as_ptr().cast_mut());
    """,
    ("operators.md", "python"): "import numpy as np; images = np.zeros((1, 3, 224, 224), np.float32)",
    ("pytorch.md", "cpp"): "const auto x = zeros(fp32, {batch, 3}, device);",
    ("pytorch.md", "python"): "import numpy as np, stoker, torch; x = np.ones((2, 3), np.float32)",
    ("python.md", "python"): """
import numpy as np
x, y = np.load("street.npy"), np.empty((1, 3), np.float32)
ids = mask = np.ones((1, 5), np.int64)
""",
}


def pages_with(language):
    # tests/cluster runs Ray's page.
    return [page for page in PAGES if code_of(page, language) and page != "ray.md"]


def program(page, language):
    return "\n".join([GIVEN.get((page, language), ""), *code_of(page, language)])


def with_main(text, before=""):
    """Preprocessor lines go in front."""
    directive = re.compile(r"^#.*\n", re.MULTILINE)
    return "".join(directive.findall(text)) + f"int main(void) {{\n{before}{directive.sub('', text)}}}\n"


@pytest.fixture(autouse=True)
def _furnished(tmp_path, build_folder, monkeypatch):
    furnish(tmp_path, build_folder)
    monkeypatch.setenv("PYTHONPATH", str(build_folder / "python"))
    monkeypatch.setenv("PATH", str(build_folder), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python(page):
    output_of(sys.executable, "-c", program(page, "python"))


@pytest.mark.parametrize("page", pages_with("cpp"))
def test_cpp(page, prefix, tmp_path):
    text = "#include <stoker/stoker.h>\n#include <iostream>\n" + program(page, "cpp")
    (tmp_path / "page.cpp").write_text(with_main(text, CPP_HELPERS))
    output_of(compile_with_pkg_config("c++ -std=c++20", tmp_path / "page.cpp", prefix, "stoker"))


@pytest.mark.parametrize("page", pages_with("c"))
def test_c(page, prefix, tmp_path):
    (tmp_path / "page.c").write_text(with_main(program(page, "c")))
    output_of(compile_with_pkg_config("cc -std=c99 -Wall -Werror", tmp_path / "page.c", prefix, "stoker"))


@needs_cargo
@pytest.mark.parametrize("page", pages_with("rust"))
def test_rust(page, prefix, tmp_path):
    run_rust(f"fn main() -> stoker::Result<()> {{\n{program(page, 'rust')}\nOk(())\n}}", tmp_path, prefix)


def commands_of(page):
    """Stoker's own. The others build, install or benchmark it."""
    lines = program(page, "sh").replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(("stoker ", "build/stoker "))]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)])
def test_commands(page):
    output_of("bash", "-e", "-c", "\n".join(commands_of(page)))


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", PAGES[page].read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
