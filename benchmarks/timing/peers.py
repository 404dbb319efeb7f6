"""Run other tools on a workload. Each runner returns a version, seconds and the number of taxa answered."""

import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from .clock import seconds

NOT_INSTALLED = 3


class PeerUnavailable(Exception):
    """The peer gave no timing, for the reason in the message."""


def run_r(tool, workload, source=None):
    if not shutil.which("Rscript"):
        raise PeerUnavailable("R is not installed")
    with tempfile.TemporaryDirectory() as folder:
        workload.write(Path(folder))
        command = ["Rscript", Path(__file__).with_suffix(".R"), tool, folder, *([source] if source else [])]
        process = subprocess.run(command, capture_output=True, text=True)
        if process.returncode == NOT_INSTALLED:
            raise PeerUnavailable(f"the R package {tool} is not installed")
        if process.returncode:
            raise PeerUnavailable("R failed: " + " ".join(process.stderr.splitlines()[-4:]))
        release, elapsed, answered = Path(folder, "result.tsv").read_text().split("\t")
    return release, float(elapsed), int(answered)


def run_tobit(source, workload):
    if source is None or not source.is_file():
        raise PeerUnavailable("--tobit-source does not name a file")
    return run_r("mTobit", workload, source)


def run_python(package, test, workload):
    try:
        release = version(package)
    except PackageNotFoundError:
        raise PeerUnavailable(f"the Python package {package} is not installed") from None
    pvalues = []
    formula = " + ".join(["x", *workload.covariates])
    few = workload.close(3)
    with warnings.catch_warnings(action="ignore"):
        elapsed = seconds(lambda: pvalues.append(test(workload, formula)), warm_up=lambda: test(few, formula))
    return release, elapsed, int(pvalues[0].notna().sum())


def ancombc(workload, formula):
    from skbio.stats import composition

    result = composition.ancombc(workload.counts + 1, workload.metadata, formula)
    return result["pvalue"].xs("x", level="Covariate")


def dirmult_lme(workload, formula):
    from skbio.stats import composition

    result = composition.dirmult_lme(workload.counts, workload.metadata, formula, "subject", seed=0)
    return result.query("Covariate == 'x'")["pvalue"]


def deseq2(workload, formula):
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    quiet = {"n_cpus": 1, "quiet": True}
    data = DeseqDataSet(counts=workload.counts, metadata=workload.metadata, design=f"~ {formula}", **quiet)
    data.deseq2()
    stats = DeseqStats(data, contrast=(data.obsm["design_matrix"].columns == "x").astype(float), **quiet)
    stats.summary()
    return stats.results_df["pvalue"]


def list_peers(tobit_source):
    """Map (name, workload) to a runner, how many taxa it can afford, and whether it needs whole samples."""
    return {
        ("ZINQL", "repeated"): (partial(run_r, "ZINQL"), 30, False),
        ("fql", "independent"): (partial(run_r, "fql"), 60, False),
        ("Joint mTobit", "independent"): (partial(run_tobit, tobit_source), 5, False),
        ("MaAsLin 3", "independent"): (partial(run_r, "maaslin3"), 100, True),
        ("MaAsLin 3", "repeated"): (partial(run_r, "maaslin3"), 50, True),
        ("LinDA", "independent"): (partial(run_r, "LinDA"), 1000, True),
        ("LinDA", "repeated"): (partial(run_r, "LinDA"), 100, True),
        ("scikit-bio ancombc", "independent"): (partial(run_python, "scikit-bio", ancombc), 1000, True),
        ("scikit-bio dirmult_lme", "repeated"): (partial(run_python, "scikit-bio", dirmult_lme), 100, True),
        ("PyDESeq2", "independent"): (partial(run_python, "pydeseq2", deseq2), 100, True),
    }
