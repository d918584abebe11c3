"""Every kernel compiles for each generation of GPU, within its registers. Run by .ci/cuda."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import standin

from pykernels._runtime.cuda.backend import gpu

KERNELS = re.findall(r"^ +X\((\w+)\)", (standin.SHIPPED_SOURCE / "arguments.h").read_text(), re.M)
REPORT = r"Function properties for (\w+)\n.* (\d+) bytes spill stores, (\d+) bytes spill loads"


@pytest.mark.parametrize("capability", [75, 80, 90, 100])
def test_no_kernel_spills(capability):
    def log(type_id):
        return gpu().compiler.compile(type_id, capability, "--ptxas-options=-v").log

    with ThreadPoolExecutor(2) as pool:
        reports = re.findall(REPORT, "\n".join(pool.map(log, range(4))))
    expected = {f"pk_{name}_{type_id}" for name in KERNELS for type_id in range(4)}
    assert {name for name, *_ in reports} >= expected > set()
    assert [report for report in reports if report[1:] != ("0", "0")] == []
