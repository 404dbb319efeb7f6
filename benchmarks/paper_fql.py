"""Repeat Tables 1 to 4 of Shi et al. (2023) with the published and the default inference."""

import argparse

import numpy as np
import pandas as pd
from methods import INFERENCES, METHODS
from rates import POWER_NOTE, compare_power, proportion_error
from tables import print_table

from skda.datasets import make_fql_simulation

PAPER_REPLICATES = 600
# The paper's "Our FQL" rows: absolute bias, SD, mean SE and coverage, of the intercept and then the slope.
PAPER = {
    ("negative_binomial", 0.2): ("1A", (0.00848, 0.091, 0.085, 0.937), (0.00530, 0.152, 0.143, 0.945)),
    ("negative_binomial", 0.0): ("1B", (0.00613, 0.088, 0.086, 0.935), (0.00132, 0.149, 0.149, 0.955)),
    ("poisson", 0.2): ("2A", (0.00497, 0.062, 0.061, 0.932), (0.00291, 0.102, 0.103, 0.943)),
    ("poisson", 0.0): ("2B", (0.00092, 0.063, 0.061, 0.942), (0.00152, 0.107, 0.114, 0.948)),
    ("gamma", 0.2): ("3A", (0.00436, 0.053, 0.050, 0.933), (0.00397, 0.085, 0.082, 0.933)),
    ("gamma", 0.0): ("3B", (0.00063, 0.049, 0.048, 0.952), (0.00164, 0.085, 0.084, 0.952)),
    ("pareto", 0.2): ("4A", (0.00009, 0.074, 0.070, 0.925), (0.00867, 0.132, 0.119, 0.923)),
    ("pareto", 0.0): ("4B", (0.00001, 0.074, 0.070, 0.922), (0.00814, 0.131, 0.119, 0.923)),
}


def simulate(distribution, effect, replicates, rng):
    """Return, per inference, the summaries of all replicates stacked."""
    data = [make_fql_simulation(distribution, effect=effect, random_state=rng) for _ in range(replicates)]
    return {
        inference: pd.concat(METHODS["FQL"](variable="x", **settings).fit(X, y).summary() for X, y in data)
        for inference, settings in INFERENCES.items()
    }


def estimation_cells(bias, sd, se, coverage, n, se_error=None):
    return {
        "Absolute bias": f"{bias:.4f} ± {sd / np.sqrt(n):.4f}",
        "SD": f"{sd:.3f} ± {sd / np.sqrt(2 * (n - 1)):.3f}",
        "Mean SE": f"{se:.3f}" + ("" if se_error is None else f" ± {se_error:.4f}"),
        "Coverage %": f"{100 * coverage:.1f} ± {100 * proportion_error(coverage, n):.1f}",
    }


def estimation_rows(distribution, effect, summaries):
    _, *paper = PAPER[distribution, effect]
    for (name, truth), figures in zip({"intercept": 1.0, "x": effect}.items(), paper, strict=True):
        yield {"Coefficient": name, "Source": "paper"} | estimation_cells(*figures, PAPER_REPLICATES)
        for inference, summary in summaries.items():
            fits = summary.loc[name]
            coverage = np.mean((fits["ci_low"] <= truth) & (truth <= fits["ci_high"]))
            bias, sd, se = abs(fits["effect"].mean() - truth), fits["effect"].std(), fits["se"]
            cells = estimation_cells(bias, sd, se.mean(), coverage, len(fits), se.sem())
            yield {"Coefficient": name, "Source": inference} | cells


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=PAPER_REPLICATES, help="data sets per table")
    parser.add_argument("--seed", type=int, default=0, help="seed of the simulation")
    args = parser.parse_args()
    if args.replicates < 2:
        parser.error("--replicates must be at least 2")
    rng = np.random.default_rng(args.seed)

    print(f"{args.replicates} data sets of 400 samples per table; ± is one Monte Carlo standard error.\n")
    pvalues = {}
    for (distribution, effect), (table, *_) in PAPER.items():
        summaries = simulate(distribution, effect, args.replicates, rng)
        rows = list(estimation_rows(distribution, effect, summaries))
        print_table(f"Table {table}: {distribution}, slope {effect}", rows)
        slopes = {inference: summary.loc["x", "pvalue"] for inference, summary in summaries.items()}
        pvalues.setdefault(distribution, {})[effect] = slopes
    rows = [{"Distribution": name} | compare_power(p[0.0], p[0.2]) for name, p in pvalues.items()]
    print_table("Level and power for the slope", rows, POWER_NOTE)


if __name__ == "__main__":
    main()
