"""Scans of metabolites and of genotypes, beside the matrix products that people use for them."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from tables import print_table

import skda

from .clock import in_turn, seconds

METABOLITES = (
    "Made-up log-normal variables on the study, adjusted for its covariates. Spearman is the partial "
    "correlation of ranks by one matrix product, with t tests and Benjamini and Hochberg's correction."
)
GENOTYPES = (
    "Made-up genotypes of one byte, with frequencies from 2% to 50%, on the study's resampled table. All "
    "p-values are kept. The plain product is of standardised genotypes and log counts, in blocks, with no "
    "covariates. Memory is the peak of allocations beyond the input, for the largest scan."
)


def report(study, args):
    workload = study.workload().resize(30) if args.quick else study.workload()
    metabolites(workload, 20 if args.quick else 1000, args.repeats)
    snps, taxa, samples = (800, 16, 200) if args.quick else (100_000, 300, 2000)
    part = snps // 10
    sizes = [
        (snps, taxa, samples),
        (part, taxa, samples),
        (part, taxa // 2, samples),
        (part, taxa, samples // 2),
    ]
    rows = [genotypes(workload, *size, memory=size == sizes[0]) for size in sizes]
    print_table("A scan of genotypes", rows, GENOTYPES)


def scan(workload, variables, estimator=None):
    tester = skda.ScanTester(
        estimator,
        covariates=workload.covariates,
        subject=False,
        depth="depth",
        min_prevalence=0,
        progress=False,
    )
    return tester.fit(workload.counts, variables, metadata=workload.metadata).test()


def spearman(workload, variables):
    covariates = workload.metadata[workload.covariates]
    basis = np.linalg.qr(np.column_stack([np.ones(len(variables)), covariates]))[0]
    relative = workload.counts.div(workload.metadata["depth"], axis=0)
    ranks = (stats.rankdata(frame, axis=0) for frame in (variables, relative))
    left, right = (values - basis @ (basis.T @ values) for values in ranks)
    r = (left / np.linalg.norm(left, axis=0)).T @ (right / np.linalg.norm(right, axis=0))
    df = len(variables) - basis.shape[1] - 1
    return stats.false_discovery_control(2 * stats.t.sf(np.abs(r) * np.sqrt(df / (1 - r**2)), df), axis=None)


def metabolites(workload, count, repeats):
    values = np.random.default_rng(0).lognormal(size=(len(workload.counts), count))
    variables = pd.DataFrame(values, workload.counts.index)
    calls = {
        "Partial Spearman": partial(spearman, workload, variables),
        "skda": partial(scan, workload, variables),
        "skda, ranks alone": partial(scan, workload, variables, skda.OmnibusTester(weights={"rank": 1})),
    }
    scan(workload, variables.iloc[:, :5])
    times = in_turn(calls, repeats)
    rows = [{"Tool": name, "Seconds": s, "Ratio": s / times["Partial Spearman"]} for name, s in times.items()]
    title = f"A scan of {count:,} variables × {workload.n_taxa:,} taxa × {len(variables):,} samples"
    print_table(title, rows, METABOLITES)


def plain_product(counts, snps, tail):
    logs = np.log1p(counts)
    logs = (logs - logs.mean(axis=0)) / (logs.std(axis=0) * np.sqrt(len(logs)) + 1e-300)
    pvalues = np.empty((snps.shape[1], logs.shape[1]))
    for start in range(0, len(pvalues), 1000):
        block = snps[:, start : start + 1000].astype(float)
        z = block.T @ logs / (block.std(axis=0)[:, None] + 1e-300)
        pvalues[start : start + 1000] = 2 * tail(z, len(logs))
    return pvalues


def student(z, n):
    return stats.t.sf(np.abs(z) * np.sqrt((n - 2) / (n - z**2)), n - 2)


def normal(z, n):
    return stats.norm.sf(np.abs(z))


def genotypes(workload, n_snps, n_taxa, n_samples, memory):
    workload = workload.resize(n_taxa).resample(n_samples)
    rng = np.random.default_rng(0)
    under = (256 * rng.uniform(0.02, 0.5, n_snps)).astype(np.uint8)
    snps = sum(
        (rng.integers(256, size=(n_samples, n_snps), dtype=np.uint8) < under).astype(np.int8)
        for _ in range(2)
    )
    ours = seconds(partial(scan, workload, snps))
    row = {"SNPs": n_snps, "Taxa": n_taxa, "Samples": n_samples, "skda, s": ours}
    for name, tail in {"t": student, "normal": normal}.items():
        plain = seconds(partial(plain_product, workload.counts.to_numpy(float), snps, tail))
        row |= {f"Product and {name} tests, s": plain, f"Ratio to {name}": ours / plain}
    if memory:  # Tracing slows every allocation, so it has a run of its own.
        tracemalloc.start()
        scan(workload, snps)
        row["GB"] = tracemalloc.get_traced_memory()[1] / 1e9
        tracemalloc.stop()
    return row
