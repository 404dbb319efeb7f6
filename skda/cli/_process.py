"""What the command sets for its whole process."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Slurm, Grid Engine, Torque, PBS Pro, LSF and Galaxy; HTCondor and Snakemake set OpenMP's variable.
_GRANTS = (
    "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "PBS_NUM_PPN", "NCPUS", "LSB_DJOB_NUMPROC",
    "GALAXY_SLOTS", "OMP_THREAD_LIMIT", "OMP_NUM_THREADS",
)  # fmt: skip


def available_cores() -> int:
    """The fewest cores that the machine, the affinity mask, the cgroup or a scheduler allows."""
    from joblib import cpu_count

    granted = (os.environ.get(name, "").strip() for name in _GRANTS)
    return min([cpu_count(), *(int(text) for text in granted if text.isdecimal() and int(text) > 0)])


def granted_cores(jobs: int) -> int:
    """The number that ``--jobs`` stands for."""
    return jobs if jobs > 0 else max(1, available_cores() + 1 + jobs)


@contextmanager
def quick_imports() -> Iterator[None]:
    """Modules live until exit, so the garbage collector need not search them, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def forgive_encoding() -> None:
    """Print an escape for a character that the output's encoding lacks, as standard error does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
