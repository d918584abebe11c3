"""The build's check of its own wheel, on tiny libraries with planted faults, and its probes."""

import importlib
import json
import re
import runpy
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

ROOT = Path(__file__).parents[2]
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
def check(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("tools.check")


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
def toy(request, tmp_path, check):
    if request.param == "macho":
        require("clang", "ld64.lld-14")
    return Toy(tmp_path, request.param == "macho", check)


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


@pytest.fixture
def setup(monkeypatch):
    """The functions of setup.py, in an environment that says nothing about the build."""
    for name in ("ARCHFLAGS", "CPPFLAGS", "LDFLAGS", "PYKERNELS_LIBOMP", "PYKERNELS_OPTIMISE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CC", "gcc")
    monkeypatch.setenv("CFLAGS", "")
    monkeypatch.setattr("setuptools.setup", lambda **arguments: None)
    return runpy.run_path(str(ROOT / "setup.py"))


def configure(setup, folder, *options):
    """The words of each command that would compile a file."""
    options += tuple(f"-D{name}={value}" for name, value in setup["definitions"]().items())
    command = [*setup["CMAKE"], "-S", ROOT, "-B", folder, "-G", "Ninja", *options]
    subprocess.run([*command, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"], check=True)
    jobs = json.loads((folder / "compile_commands.json").read_text())
    return [job["command"].split() for job in jobs]


@pytest.mark.parametrize(
    ("target", "cflags", "archflags", "sets"),
    [
        ("aarch64-linux-gnu", "", "", "generic neon"),
        ("riscv64-linux-gnu", "", "", "generic"),
        ("x86_64-apple-macos11", "", "", "generic avx2 avx512"),
        ("x86_64-apple-macos11", "-arch x86_64", "-arch arm64", "generic neon"),
        ("x86_64-apple-macos11", "-arch x86_64 -arch arm64", "", "generic neon avx2 avx512"),
    ],
)
def test_instruction_sets_follow_the_target(
    setup, monkeypatch, tmp_path, target, cflags, archflags, sets
):
    require("clang", "llvm-lipo-14")
    (tmp_path / "lipo").symlink_to(shutil.which("llvm-lipo-14"))
    monkeypatch.setenv("CC", f"clang -target {target} -B{tmp_path}")
    monkeypatch.setenv("CFLAGS", cflags)
    if archflags:
        monkeypatch.setenv("ARCHFLAGS", archflags)
    commands = configure(
        setup,
        tmp_path,
        f"-DCMAKE_SYSTEM_NAME={'Darwin' if 'apple' in target else 'Linux'}",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",  # there is no C library to link with
        "-DCMAKE_INSTALL_NAME_TOOL=unused",
    )
    words = {word for command in commands for word in command}
    variants = {word.removeprefix("-DPK_ISA=") for word in words if word.startswith("-DPK_ISA=")}
    assert variants == set(sets.split())
    assert ("-Xarch_x86_64" in words) == ({"avx2", "neon"} <= variants)


def test_flags_that_bear_on_arithmetic(setup, monkeypatch, tmp_path):
    monkeypatch.setenv("CFLAGS", "-O2")
    for command in configure(setup, tmp_path):
        assert [word for word in command if word.startswith("-O")] == ["-O2", "-O3"]
        assert "-std=c11" in command
        assert ("-ffp-contract=fast" in command) == ("/cpu/kernels/" in command[-1])


def test_openmp_must_link_and_is_sought_again(setup, monkeypatch, tmp_path):
    empty = tmp_path / "libgomp.a"
    empty.write_text("!<arch>\n")
    monkeypatch.setenv("LDFLAGS", f"-L{tmp_path}")
    assert not any("-fopenmp" in command for command in configure(setup, tmp_path))
    (note,) = tmp_path.rglob("_openmp_absent.txt")
    assert re.fullmatch(r".* because gcc could not .*\(.*undefined .*\)\.\n", note.read_text())
    empty.unlink()
    assert any("-fopenmp" in command for command in configure(setup, tmp_path))


def test_missing_compiler(setup, monkeypatch):
    monkeypatch.setenv("CC", "absent-cc")
    with pytest.raises(SystemExit, match="needs a C compiler, and absent-cc does not run"):
        setup["compiler_version"]()
