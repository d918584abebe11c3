"""Run the check_*.py files on every rank of one launch: mpirun -n 3 python inside.py [-k ...]

The first failure ends the job, because the other ranks would wait for the one that failed.
Rank 0 prints each outcome as a line of JSON.
"""

import faulthandler
import json
import os
import sys
import time
from pathlib import Path

import pytest

import pykernels as pk

HERE = Path(__file__).resolve().parent
PATIENCE = 60  # seconds in one check before each rank shows where it is


class Ranks:
    def pytest_configure(self, config):
        config.addinivalue_line("markers", "large: too much work for an emulated back end")

    def pytest_runtest_logstart(self):
        faulthandler.dump_traceback_later(PATIENCE)

    def pytest_collectreport(self, report):
        if report.failed:
            self.abort(report)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.abort(report)
        if report.skipped or report.when == "call":
            skipped = report.longrepr[2] if report.skipped else None
            record = {"file": Path(report.fspath).stem, "skipped": skipped, "id": report.nodeid}
            pk.world().print(json.dumps(record | {"seconds": round(report.duration, 2)}))

    def abort(self, report):
        rank = pk.world().rank
        print(f"{report.nodeid} failed on rank {rank}\n{report.longrepr}", file=sys.stderr)
        time.sleep(0.5)  # for the launcher to pass that on
        os._exit(1)  # without MPI_Finalize, so the launcher ends the other ranks


if __name__ == "__main__":
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    options = ["-c", os.devnull, f"--confcutdir={HERE.parent}", f"--rootdir={HERE}", "-s"]
    options += ["-p", "no:cacheprovider", "-p", "no:terminal", "-p", "no:faulthandler"]
    files = map(str, sorted(HERE.glob("check_*.py")))
    sys.exit(pytest.main([*options, *files, *sys.argv[1:]], [Ranks()]))
