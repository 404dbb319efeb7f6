"""The community test, beside PERMANOVA in Python and in R."""

import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from tables import print_table

import skda

from .clock import seconds
from .peers import PeerUnavailable, rscript

NOTE = (
    "skda and `adonis2` adjust for the covariates, which scikit-bio cannot. The peers' times are of "
    "Bray–Curtis distances and 999 permutations. The test needs a fit, so the ratios count both."
)
SIZES = (150, 1000, 8000)
LARGEST_FOR_PEERS = 1000


def report(study, args):
    whole = study.workload().resize(30) if args.quick else study.workload()
    ours(whole.resample(150))
    rows = []
    for n in SIZES[:1] if args.quick else SIZES:
        workload = whole.resample(n)
        fit, test = np.median([ours(workload) for _ in range(args.repeats)], axis=0)
        row = {"Samples": n, "Fit, s": fit, "Community test, s": test, "Test / fit": test / fit}
        for name, peer in (
            (("`permanova`", permanova), ("`adonis2`", adonis2)) if n <= LARGEST_FOR_PEERS else ()
        ):
            try:
                row[f"{name}, s"] = elapsed = peer(workload)
                row[f"{name} / test"] = elapsed / test
                row[f"{name} / fit and test"] = elapsed / (fit + test)
            except PeerUnavailable as reason:
                print(f"Skipped {name}: {reason}.\n")
        rows.append(row)
    print_table(f"The community test on {whole.n_taxa:,} taxa", rows, NOTE)


def covariates(workload):
    return [name for name in workload.metadata if name.startswith("z")]


def ours(workload):
    tester = skda.MultiTaxonTester(
        variable="x", covariates=covariates(workload), depth="depth", subject=False
    )
    start = time.perf_counter()
    tester.fit(workload.counts, metadata=workload.metadata)
    return time.perf_counter() - start, seconds(tester.community_test)


def relative(workload):
    return workload.counts.div(workload.metadata["depth"], axis=0)


def permanova(workload):
    if not find_spec("skbio"):
        raise PeerUnavailable("the Python package scikit-bio is not installed")
    from skbio.diversity import beta_diversity
    from skbio.stats import distance

    values, groups = relative(workload).to_numpy(), workload.metadata["x"].to_numpy()

    def call():
        return distance.permanova(beta_diversity("braycurtis", values), groups)

    return seconds(call, warm_up=call)


def adonis2(workload):
    with tempfile.TemporaryDirectory() as folder:
        relative(workload).to_csv(Path(folder, "relative.csv"), index=False)
        workload.metadata[[*covariates(workload), "x"]].to_csv(Path(folder, "metadata.csv"), index=False)
        rscript("community.R", "vegan", folder)
        return float(Path(folder, "seconds.txt").read_text())
