"""The cache of compiled kernels."""

import pytest

from pykernels._runtime.cuda import nvrtc


class Counting(nvrtc.Compiler):
    """Each compilation gives a new result, so the result tells whether there was one."""

    def __init__(self):
        self.version, self.compilations = (13, 0), 0

    def compile(self, type_id, capability):
        self.compilations += 1
        return nvrtc.Compiled(b"cubin %d" % self.compilations, "")


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return Counting()


def test_a_cubin_serves_one_type_device_compiler_and_source(compiler, monkeypatch):
    assert compiler.cubin(1, 80) == compiler.cubin(1, 80) == b"cubin 1"
    assert (compiler.cubin(0, 80), compiler.cubin(1, 90)) == (b"cubin 2", b"cubin 3")
    compiler.version = 13, 1
    assert compiler.cubin(1, 80) == b"cubin 4"
    monkeypatch.setattr(nvrtc, "_sources", lambda: (("module.cu", b"edited"),))
    assert compiler.cubin(1, 80) == b"cubin 5"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: b"C" + data[1:]],
    ids=["empty", "cut", "altered"],
)
def test_a_damaged_file_is_replaced(compiler, tmp_path, damage):
    compiler.cubin(1, 80)
    (file,) = (tmp_path / "pykernels").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert compiler.cubin(1, 80) == compiler.cubin(1, 80) == b"cubin 2"


def test_a_folder_that_cannot_be_written_costs_only_time(compiler, tmp_path):
    (tmp_path / "pykernels").touch()  # stops root too, unlike a permission
    assert (compiler.cubin(1, 80), compiler.cubin(1, 80)) == (b"cubin 1", b"cubin 2")
