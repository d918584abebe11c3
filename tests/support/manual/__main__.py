"""Run every page that has a block with this tag, those included: python -m support.manual petsc"""

import sys
import tempfile
from pathlib import Path

from support.manual.pages import PATHS, Page
from support.manual.running import run_page

(tag,) = sys.argv[1:]
pages = [page for page in map(Page, PATHS) if page.tagged(tag)]
assert pages, f"no block is tagged {tag}"
for page in pages:
    print(f"-- {page.path.name}, with its {len(page.tagged(tag))} tagged {tag}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        run_page(page, Path(folder), [tag])
