"""`python -m pykernels` is the `pykernels` command."""

import sys

from pykernels.cli import main

if __name__ == "__main__":
    sys.exit(main())
