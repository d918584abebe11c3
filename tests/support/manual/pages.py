"""The manual's pages, as prose and fenced blocks."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
TOP_PAGES = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"]
PATHS = [*(ROOT / name for name in TOP_PAGES), *sorted(ROOT.glob("docs/**/*.md"))]

# Each language, and the tags that may follow it.
TAGS = {
    "python": {"ranks", "gpu", "opencl", "petsc", "libraries", "signatures"},
    "sh": {"gpu", "openmpi", "install", "hardware"},
    "text": set(),
}
FENCE = re.compile(r"^ *(```+|~~~+)(.*)\n((?s:.*?))^ *\1 *$", re.MULTILINE)
USES_RANKS = re.compile(r"\bworld\(|\bmpi\.|\bmpi4py\b")
USES_A_GPU = re.compile(r"""["'= ]cuda\b|\bcupy\b""")


class Block(NamedTuple):
    path: Path
    line: int  # of the opening fence
    language: str
    tags: set[str]
    code: str

    def __str__(self):
        return f"{self.path}:{self.line}"


class Page:
    def __init__(self, path):
        self.path, self.text = Path(path), Path(path).read_text()
        self.prose = FENCE.sub("", self.text)
        assert not re.search(r"^[ >]*(```|~~~)", self.prose, re.MULTILINE), f"{path}: a stray fence"
        self.blocks = [self._block(fence) for fence in FENCE.finditer(self.text)]

    def _block(self, fence):
        language, *tags = fence[2].split() or [""]
        line = self.text.count("\n", 0, fence.start()) + 1
        block = Block(self.path, line, language, set(tags), textwrap.dedent(fence[3]))
        assert language in TAGS, f"{block}: name its language, one of {list(TAGS)}"
        assert block.tags <= TAGS[language], f"{block}: its tags may be {sorted(TAGS[language])}"
        if language == "python" and "signatures" not in tags:
            assert "ranks" in tags or not USES_RANKS.search(block.code), f"{block}: tag it ranks"
            assert "gpu" in tags or not USES_A_GPU.search(block.code), f"{block}: tag it gpu"
        return block

    def tagged(self, tag):
        return [block for block in self.blocks if tag in block.tags]

    def runnable(self, having):
        """The blocks that need nothing but the tags in `having`."""
        allowed = {"ranks", *having}
        return [one for one in self.blocks if one.language != "text" and one.tags <= allowed]
