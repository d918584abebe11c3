"""Checks that what a page names exists: links, files, extras, targets, variables and calls."""

import inspect
import re
import subprocess
import tomllib
from functools import cache

import pykernels as pk
from support.manual.pages import ROOT, Page

MODULES = {"pk": pk, "mpi": pk.mpi}
FOLDERS = [".ci", ".github", "benchmarks", "csrc", "examples", "pykernels", "tests"]
SOURCE_PATH = r"(?<![\w./-])(\.ci/[\w.-]*\w|[\w.-]+(?:/[\w.*-]+)+\.(?:pyi?|c|h|cuh?|sh|yml)\b)"


@cache
def sources():
    files = [file for folder in FOLDERS for file in (ROOT / folder).rglob("*") if file.is_file()]
    return [ROOT / "Makefile", *(file for file in files if file.suffix not in (".so", ".pyc"))]


@cache
def variables():
    text = b"".join(file.read_bytes() for file in sources() if file.name != "test_manual.py")
    return {name.decode() for name in re.findall(rb"PYKERNELS_\w+", text)}


def anchors(path):
    headings = re.findall(r"^#+ (.*)", Page(path).prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def check_links(page):
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)", page.prose):
        name, _, anchor = link.partition("#")
        target = page.path.parent / (name or page.path.name)
        assert target.exists(), f"{page.path}: no file for {link}"
        assert not anchor or anchor in anchors(target), f"{page.path}: no heading for {link}"


def check_names(page):
    """In shell blocks, run or not, and in the prose's code spans."""
    scripts = [block.code for block in page.blocks if block.language == "sh"]
    code = "\n".join([*re.findall(r"`([^`]+)`", page.prose), *scripts])
    code = re.sub(r"(^| )#.*", "", code, flags=re.MULTILINE)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    wanted_extras = re.findall(r"(?:\.|pykernels)\[([\w,]+)\]", code)

    unknown = [name for group in wanted_extras for name in group.split(",") if name not in extras]
    unknown += [name for name in re.findall(r"\bmake (\w+)", code) if name not in targets]
    unknown += [name for name in re.findall(r"PYKERNELS_\w+", code) if name not in variables()]
    for path in re.findall(SOURCE_PATH, code):
        if not any(file.match(path) for file in sources()):
            unknown.append(path)
    for module, name in re.findall(r"(?<![\w./])(pk|mpi)\.(\w+)", code):
        if not hasattr(MODULES[module], name):
            unknown.append(f"{module}.{name}")
    assert not unknown, f"{page.path} names what does not exist: {unknown}"


def check_shell_syntax(page):
    for block in page.blocks:
        if block.language == "sh":
            bash = subprocess.run(["bash", "-n"], input=block.code, capture_output=True, text=True)
            assert (bash.returncode, bash.stderr) == (0, ""), f"{block}: {bash.stderr}"


def _parameters(function):
    """Without `self`, and the ** that only explains wrong keywords."""
    return [
        (one.name, one.kind, one.default)
        for one in inspect.signature(function).parameters.values()
        if one.name != "self" and one.kind != one.VAR_KEYWORD
    ]


def check_signatures(page):
    for block in page.tagged("signatures"):
        for entry in re.split(r"\n(?=\S)", block.code.strip()):
            name, parenthesis, rest = re.sub(r"#.*", "", entry).strip().partition("(")
            namespace = {}
            exec(f"def listed{parenthesis}{rest}: ...", namespace)
            listed, real = _parameters(namespace["listed"]), _parameters(eval(name, dict(MODULES)))
            assert listed == real, f"{block}: {name} takes {real}"


CHECKS = check_links, check_names, check_shell_syntax, check_signatures
