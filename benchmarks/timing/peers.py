"""Run other tools on a workload."""

import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from .clock import seconds
from .workloads import write_tables

NOT_INSTALLED = 3


class PeerUnavailable(Exception):
    """The peer gave no timing, for the reason in the message."""


class Timing(NamedTuple):
    version: str
    seconds: float
    answered: int


class Peer(NamedTuple):
    """`n_taxa` is what it can afford, and `method` the one of skda's that it is set against."""

    name: str
    run: Callable
    workload: str
    n_taxa: int
    method: str = "Omnibus"
    sums_rows: bool = True


def rscript(script, tool, *arguments, env=None):
    if not shutil.which("Rscript"):
        raise PeerUnavailable("R is not installed")
    command = ["Rscript", Path(__file__).with_name(script), tool, *arguments]
    process = subprocess.run(command, env=env, capture_output=True, text=True)
    if process.returncode == NOT_INSTALLED:
        raise PeerUnavailable(f"the R package {tool} is not installed")
    if process.returncode:
        raise PeerUnavailable("R failed: " + " ".join(process.stderr.splitlines()[-4:]))


def run_r(tool, workload, *source):
    with tempfile.TemporaryDirectory() as folder:
        write_tables(workload, Path(folder))
        rscript("peers.R", tool, folder, *source)
        release, elapsed, answered = Path(folder, "result.tsv").read_text().split("\t")
    return Timing(release, float(elapsed), int(answered))


def run_tobit(source, workload):
    if source is None or not source.is_file():
        raise PeerUnavailable("--tobit-source does not name a file")
    return run_r("mTobit", workload, source)


def run_python(package, test, workload):
    try:
        release = version(package)
    except PackageNotFoundError:
        raise PeerUnavailable(f"the Python package {package} is not installed") from None
    pvalues, few = [], workload.close(3)
    with warnings.catch_warnings(action="ignore"):
        elapsed = seconds(lambda: pvalues.append(test(workload)), warm_up=lambda: test(few))
    return Timing(release, elapsed, int(pvalues[0].notna().sum()))


def formula(workload):
    return " + ".join(["x", *workload.covariates])


def ancombc(workload):
    from skbio.stats import composition

    result = composition.ancombc(workload.counts + 1, workload.metadata, formula(workload))
    return result["pvalue"].xs("x", level="Covariate")


def dirmult_lme(workload):
    from skbio.stats import composition

    result = composition.dirmult_lme(workload.counts, workload.metadata, formula(workload), "subject", seed=0)
    return result.query("Covariate == 'x'")["pvalue"]


def deseq2(workload):
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    quiet, design = {"n_cpus": 1, "quiet": True}, f"~ {formula(workload)}"
    data = DeseqDataSet(counts=workload.counts, metadata=workload.metadata, design=design, **quiet)
    data.deseq2()
    stats = DeseqStats(data, contrast=(data.obsm["design_matrix"].columns == "x").astype(float), **quiet)
    stats.summary()
    return stats.results_df["pvalue"]


def list_peers(tobit_source):
    maaslin, linda = partial(run_r, "maaslin3"), partial(run_r, "LinDA")
    tobit = partial(run_tobit, tobit_source)
    return [
        Peer("ZINQL", partial(run_r, "ZINQL"), "repeated", 20, "ZINQ-L", sums_rows=False),
        Peer("fql", partial(run_r, "fql"), "independent", 40, "FQL", sums_rows=False),
        Peer("The Tobit authors' likelihood", tobit, "independent", 3, "Tobit", sums_rows=False),
        Peer("MaAsLin 3", maaslin, "independent", 100),
        Peer("MaAsLin 3", maaslin, "repeated", 25),
        Peer("LinDA", linda, "independent", 1000),
        Peer("LinDA", linda, "repeated", 60),
        Peer("scikit-bio `dirmult_lme`", partial(run_python, "scikit-bio", dirmult_lme), "repeated", 500),
        Peer("PyDESeq2", partial(run_python, "pydeseq2", deseq2), "independent", 500),
    ]
