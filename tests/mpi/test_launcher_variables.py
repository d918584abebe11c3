"""What other projects' launchers put in the environment, and what is made of it."""

import json
import os
import sys

import pytest
from support import standin
from support.launch import is_open_mpi, launch, launch_script, mpirun
from support.processes import script

pytestmark = pytest.mark.unsanitized
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")

ALONE = "import sys; print(pk.world().size, 'mpi4py' in sys.modules)"
SHELL = {"SLURM_PTY_PORT": "4000", "SLURM_PROCID": "0"}


@pytest.mark.parametrize(
    "variables",
    [
        {**SHELL, "SLURM_STEP_NUM_TASKS": "1"},
        {**SHELL, "SLURM_STEP_NUM_TASKS": "4", "SLURM_TASK_PID": "99999999"},
        {**SHELL, "SLURM_STEP_NUM_TASKS": "4", "PMIX_RANK": "0", "PMI_SIZE": "4"},
        {"SLURM_STEP_NUM_TASKS": "1"},
        {"OMPI_COMM_WORLD_SIZE": "1"},
    ],
    ids=" ".join,
)
def test_one_process_needs_no_mpi(variables):
    assert script(ALONE, **variables) == ["1", "False"]


def test_mpirun_in_an_interactive_shell_is_obeyed():
    job = launch_script(2, "pk.world().print(pk.world().size)", **SHELL, SLURM_STEP_NUM_TASKS="1")
    assert job.stdout.split() == ["2"]


@pytest.mark.parametrize(
    "variables",
    [
        {"PMI_SIZE": "4", "PMI_RANK": "1", "PMI_LOCAL_RANK": "3", "PALS_LOCAL_RANKID": "3"},
        {"PMI_SIZE": "8", "PMI_RANK": "5", "FLUX_TASK_LOCAL_ID": "3", "SLURM_LOCALID": "0"},
        {"PMI_SIZE": "4", "PMI_RANK": "3"},
    ],
    ids=["PALS", "Flux", "gforker"],
)
def test_a_rank_takes_its_own_gpu(variables):
    standin.require()
    code = "print(pk.Vector(np.ones(2), backend='cuda').__dlpack_device__()[1])"
    assert script(code, STANDIN_DEVICES="4", **variables) == ["3"]


def test_mpi_knows_the_local_rank_better_than_any_variable():
    standin.require()
    code = """
        import os
        os.environ.update(OMPI_COMM_WORLD_LOCAL_RANK="0", MPI_LOCALRANKID="0")
        pk.backends()
        world = pk.world()
        assert pk.Vector(np.ones(2), backend="cuda").__dlpack_device__()[1] == world.rank
    """
    launch_script(2, code, STANDIN_DEVICES="2")


def test_ranks_that_find_the_launcher_by_its_port_are_one_world():
    if is_open_mpi(mpirun()):
        pytest.skip("an option of MPICH's launcher")
    job = launch_script(2, "pk.world().print(pk.world().size)", launcher=(*mpirun(), "-pmi-port"))
    assert job.stdout.split() == ["2"]


def test_the_doctor_explains_pmix_to_an_mpich_without_it():
    if is_open_mpi(mpirun()):
        pytest.skip("needs MPICH")
    variables = {"SLURM_STEP_NUM_TASKS": "2", "PMIX_RANK": "0"}
    done = launch(None, "-Pm", "pykernels", "doctor", "--json", check=False, **variables)
    (problem,) = json.loads(done.stdout)["problems"]
    assert "--mpi=pmi2" in problem


@linux
def test_unbound_slurm_tasks_divide_the_cpus():
    variables = {"SLURM_STEP_NUM_TASKS": "5", "SLURM_STEP_TASKS_PER_NODE": "1(x3),2"}
    alone = int(*script("print(pk.get_threads())", OMP_NUM_THREADS=""))
    for node, threads in (("2", alone), ("3", max(1, alone // 2))):
        found = script(
            "print(pk.get_threads())", OMP_NUM_THREADS="", SLURM_NODEID=node, **variables
        )
        assert found == [str(threads)]


@linux
def test_a_bound_rank_behind_a_wrapper_keeps_its_cpus():
    if len(cpus := os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    code = f"""
        import os, subprocess, sys
        os.sched_setaffinity(0, {{{min(cpus)}}})
        share = "from pykernels._runtime.cpus import launcher_share; print(launcher_share())"
        subprocess.run([sys.executable, "-c", share], check=True)
    """
    assert float(*script(code, PMI_SIZE="2", MPI_LOCALNRANKS="2")) == 1


@linux
@pytest.mark.parametrize("first", ["", "import ctypes; ctypes.CDLL('libgomp.so.1')"])
def test_binding_does_not_put_every_thread_on_one_core(cpu_backend, first):
    if len(os.sched_getaffinity(0)) < 2 or cpu_backend == "serial":
        pytest.skip("needs two threads")
    code = f"""{first}
import os
import numpy as np
import pykernels as pk

before = set(os.listdir("/proc/self/task"))
result = pk.cg(pk.gallery.poisson((200, 200)), np.ones(40000), backend={cpu_backend!r})
team = {{os.getpid(), *map(int, set(os.listdir("/proc/self/task")) - before)}}
print(result.threads, len(set().union(*map(os.sched_getaffinity, team))) > 1)
"""
    done = launch(None, "-c", code, OMP_PROC_BIND="close", OMP_NUM_THREADS="2")
    assert done.stdout.split() == ["2", "True"]
