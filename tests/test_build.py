"""The build's check of its own wheel, on tiny libraries with planted faults, and its probes."""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(sys.platform != "linux", reason="these tests cross-compile from Linux"),
]

MODULE = "pkg/_m.abi3.so"
ENTRY = "void PyErr_Clear(void); void PyInit__m(void) { PyErr_Clear(); }"
CALLS_HELPER = "void helper(void); void PyInit__m(void) { helper(); }"
APPLE = ["clang", "-target", "arm64-apple-macos11"]
LIBSYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports: [{targets: [arm64-macos], symbols: [dyld_stub_binder]}]
...
"""


@pytest.fixture
def buildsys(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "csrc")
    monkeypatch.delenv("ARCHFLAGS", raising=False)
    for name in ("check", "openmp", "package_data", "target"):
        importlib.import_module(f"buildsys.{name}")
    return sys.modules["buildsys"]


class Toy:
    """A wheel of tiny libraries, in ELF or Mach-O."""

    def __init__(self, folder, macho, check):
        self.folder, self.macho, self.check = folder, macho, check
        self.origin = "@loader_path" if macho else "$ORIGIN"

    def link(self, path, source, *flags):
        output = self.folder / path
        output.parent.mkdir(exist_ok=True)
        command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{output.name}"]
        if self.macho:
            command = [*APPLE, f"-fuse-ld={shutil.which('ld64.lld-14') or 'lld'}", "-nostdlib"]
            command += ["-mlinker-version=609", "-dynamiclib", "-undefined", "dynamic_lookup"]
            command += ["-install_name", f"@rpath/{output.name}"]
            (self.folder / "libSystem.tbd").write_text(LIBSYSTEM)
            command += [self.folder / "libSystem.tbd"]
        code = self.folder / "code.c"
        code.write_text(source)
        subprocess.run([*command, code, *flags, "-o", output], check=True)
        return output

    def helper(self, path):
        return self.link(path, "void helper(void) {}")

    def findings(self):
        with ZipFile(self.folder / "toy.whl", "w") as archive:
            for path in self.folder.glob("pkg*/*"):
                archive.write(path, path.relative_to(self.folder))
        return self.check.findings(self.folder / "toy.whl")

    def only_finding(self):
        (finding,) = self.findings()
        assert finding.startswith(MODULE)
        return finding


@pytest.fixture(params=["elf", "macho"])
def toy(request, tmp_path, buildsys):
    if request.param == "macho":
        require("clang", "ld64.lld-14")
    return Toy(tmp_path, request.param == "macho", buildsys.check)


def require(*tools):
    # .ci/macos fails without these, so they cannot go missing from CI unseen.
    if not all(map(shutil.which, tools)):
        pytest.skip(f"needs {' and '.join(tools)}")


def test_bundled_library_passes(toy):
    library = toy.helper("pkg.libs/libhelper.so")
    toy.link(MODULE, CALLS_HELPER, library, f"-Wl,-rpath,{toy.origin}/../pkg.libs")
    assert toy.findings() == []


@pytest.mark.parametrize("folder", ["elsewhere", "pkg.libs"])
def test_library_out_of_reach(toy, folder):
    library = toy.helper(f"{folder}/libhelper.so")
    toy.link(MODULE, CALLS_HELPER, library, f"-Wl,-rpath,{toy.origin}")
    finding = toy.findings()[0]
    assert finding.startswith(f"{MODULE} needs ")
    assert "libhelper.so, which is neither in the wheel nor part of the system" in finding


def test_need_of_a_bundled_library(toy):
    inner = toy.helper("elsewhere/libinner.so")
    toy.link("pkg.libs/libouter.so", CALLS_HELPER, inner)
    toy.link(MODULE, ENTRY)
    assert toy.findings()[0].startswith("pkg.libs/libouter.so needs ")


@pytest.mark.parametrize("rpath", ["/opt/lib", "lib", "{}/../..", "{}X"])
def test_rpath_outside_the_wheel(toy, rpath):
    rpath = rpath.format(toy.origin)
    toy.link(MODULE, ENTRY, f"-Wl,-rpath,{rpath}")
    assert f"looks for libraries in {rpath}," in toy.only_finding()


def test_forgotten_library(toy):
    toy.link(MODULE, CALLS_HELPER)
    assert "uses helper, which no library that it links defines" in toy.only_finding()


@pytest.mark.parametrize("name", ["libmpi.so.40", "libmpich.so", "libcudart-1a2b3c4d.so.12"])
def test_mpi_or_cuda_even_if_bundled(toy, name):
    toy.link(MODULE, CALLS_HELPER, toy.helper(f"pkg/{name}"), f"-Wl,-rpath,{toy.origin}")
    assert f"{name}, but MPI and CUDA must be loaded at run time" in toy.only_finding()


def test_extra_export(toy):
    toy.link(MODULE, ENTRY + "int leaked = 1;")
    assert "exports leaked, but should export only PyInit__m" in toy.only_finding()


def test_hidden_entry_point(toy):
    toy.link(MODULE, ENTRY, "-fvisibility=hidden")
    assert "does not export its entry point" in toy.only_finding()


@pytest.mark.parametrize("toy", ["macho"], indirect=True)
def test_unsigned_on_arm64(toy):
    toy.link(MODULE, ENTRY, "-Wl,-no_adhoc_codesign")
    assert "has no code signature" in toy.only_finding()


@pytest.mark.parametrize("toy", ["macho"], indirect=True)
def test_library_for_another_cpu(toy):
    library = toy.helper("pkg/libhelper.so")
    toy.link(MODULE, CALLS_HELPER, library, "-Wl,-rpath,@loader_path")
    header = library.read_bytes()
    library.write_bytes(header[:4] + b"\x07" + header[5:])  # arm64 becomes x86-64
    assert "needs @rpath/libhelper.so, which is neither" in toy.only_finding()


def test_nothing_compiled(toy):
    assert toy.findings() == ["toy.whl holds no compiled module."]


@pytest.mark.parametrize(
    ("flags", "archflags", "sets"),
    [
        ("-target aarch64-linux-gnu", "", "generic neon"),
        ("-target riscv64-linux-gnu", "", "generic"),
        ("-target x86_64-apple-macos11", "", "generic avx2 avx512"),
        ("-target x86_64-apple-macos11 -arch x86_64", "-arch arm64", "generic neon"),
        ("-target x86_64-apple-macos11 -arch x86_64 -arch arm64", "", "generic neon avx2 avx512"),
    ],
)
def test_instruction_sets_follow_the_target(buildsys, monkeypatch, flags, archflags, sets):
    require("clang")
    monkeypatch.setenv("ARCHFLAGS", archflags)
    target = buildsys.target.find_target(["clang", *flags.split()])
    assert list(target.instruction_sets) == sets.split()
    assert target.apple == ("apple" in flags)
    if "avx2" in sets:
        assert ("-Xarch_x86_64" in target.instruction_sets["avx2"]) == ("neon" in sets)


def test_openmp_must_link_as_well_as_compile(buildsys, monkeypatch, tmp_path):
    (tmp_path / "libgomp.a").write_text("!<arch>\n")  # an empty library
    monkeypatch.setenv("LDFLAGS", f"-L{tmp_path}")
    with pytest.raises(buildsys.openmp.NoOpenMP, match=r"^[^\n]* because gcc could not [^\n]*\.$"):
        buildsys.openmp.find_openmp(["gcc"], buildsys.target.find_target(["gcc"]))


def test_no_stale_openmp(buildsys, tmp_path):
    (tmp_path / "_openmp.abi3.so").touch()
    buildsys.package_data.record_openmp(tmp_path, "Why.")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["Why.\n"]
    buildsys.package_data.record_openmp(tmp_path, None)
    assert not list(tmp_path.iterdir())


def test_cuda_source_is_copied_flat(buildsys, tmp_path):
    for name in (
        "cuda/kernels/dot.cu",
        "core/codes.h",
        "core/recurrence.h",
        "core/packed_batch.h",
        "_cuda_source/stale.cu",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    buildsys.package_data.copy_cuda_source(tmp_path, tmp_path)
    assert {path.name for path in tmp_path.glob("_cuda_source/*")} == {
        "dot.cu",
        "codes.h",
        "recurrence.h",
        "packed_batch.h",
    }
