"""A copy of the installed package, to be broken the way that installations break."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pykernels as pk

BUNDLED = "libhelper-0123abcd.so.1"


class Installation:
    def __init__(self, folder):
        self.folder = folder.resolve()
        self.package = self.folder / "pykernels"
        self.bundle = self.folder / "pykernels.libs"
        original = Path(pk.__file__).parent
        shutil.copytree(original, self.package)
        if original.with_suffix(".libs").is_dir():
            shutil.copytree(original.with_suffix(".libs"), self.bundle)
        self.bundle.mkdir(exist_ok=True)

    def remove(self, module):
        for path in self.package.glob(f"{module}.*so"):
            path.unlink()

    def link(self, module, library):
        """Replace a module by one that needs a library in the bundle, whose path is returned."""
        self.remove(module)
        path = self.bundle / library
        shared = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o"]
        needs = [path, "-Wl,-rpath,$ORIGIN/../pykernels.libs"]
        for code, arguments in (
            ("int help(void) { return 0; }", [path, f"-Wl,-soname,{library}"]),
            ("int help(void); int (*use)(void) = help;", [self.package / f"{module}.so", *needs]),
        ):
            subprocess.run([*shared, *arguments], input=code, text=True, check=True)
        return path

    def python(self, *arguments, **environment):
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder)} | environment,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
