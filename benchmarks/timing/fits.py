"""What a second thread gains in a large fit, what a time to event costs, and a large fit's memory."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from tables import print_table

import skda

from . import large
from .clock import in_turn

NOTE = (
    "The default test on the study's samples, drawn with replacement. Each covariate is shuffled, or it "
    "would show which samples are copies. The time to event is made up, and 40% of it is censored; that "
    "table has the commonest taxa. Memory is measured as in `large`."
)


def report(study, args):
    rows = [threads(study, args), survival(study, args), memory(study, args)]
    print_table("Large fits", rows, NOTE)


def draw(study, n_samples):
    rng, names = np.random.default_rng(0), [f"s{i}" for i in range(n_samples)]
    rows = rng.integers(len(study.counts), size=n_samples)
    counts, metadata = (frame.iloc[rows].set_axis(names) for frame in (study.counts, study.metadata))
    shuffled = {name: rng.permutation(metadata[name].to_numpy()) for name in study.covariates}
    return counts.copy(), metadata.assign(**shuffled)


def fit(study, counts, metadata, **settings):
    settings = {"variable": study.variable, "covariates": study.covariates, "n_jobs": 1} | settings
    skda.MultiTaxonTester(progress=False, **settings).fit(counts, metadata=metadata)


def ratio(name, counts, call, baseline, repeats):
    calls = {"Seconds": call, "Baseline": baseline}
    in_turn(calls, 1)  # loads the kernels
    times = in_turn(calls, repeats)
    size = f"{len(counts):,} × {counts.shape[1]:,}"
    return {"Work": name, "Table": size, **times, "Ratio": times["Seconds"] / times["Baseline"]}


def threads(study, args):
    counts, metadata = draw(study, 200 if args.quick else 8000)
    one = partial(fit, study, counts, metadata)
    return ratio("Two threads, over one", counts, partial(one, n_jobs=2), one, args.repeats)


def survival(study, args):
    n_samples, n_taxa = (100, 30) if args.quick else (1200, 1000)
    counts, metadata = draw(study, n_samples)
    counts = counts[(counts > 0).sum().nlargest(n_taxa).index]
    rng = np.random.default_rng(1)
    outcome = metadata.assign(months=rng.exponential(size=n_samples), died=rng.random(n_samples) < 0.6)
    to_event = partial(fit, study, counts, outcome, variable="Surv(months, died)")
    groups = partial(fit, study, counts, metadata)
    return ratio(f"A time to event, over {study.variable}", counts, to_event, groups, args.repeats)


def memory(study, args):
    n_samples, n_taxa = (500, 1000) if args.quick else (10_000, 20_000)
    common = study.workload().resize(n_taxa // 20).resample(n_samples)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.h5ad")
        large.write_table(path, common, n_taxa)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
            row = child.submit(large.measure, large.Run("", 2), path, common.resample(300)).result()
    size = f"{n_samples:,} × {n_taxa:,}"
    return {"Work": "Sparse, two threads", "Table": size} | {key: row[key] for key in ("Seconds", "Extra MB")}
