"""What the tests share: model problems, checks, launchers and the stand-in GPU."""

from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
