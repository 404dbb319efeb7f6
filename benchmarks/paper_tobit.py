"""Run the grid of Simulation 1 of Deng et al. (2026) with the published and the default inference.

The parameter values are those of `skda.datasets.make_tobit_simulation`.
"""

import argparse
import itertools

import numpy as np
from methods import INFERENCES, METHODS
from rates import POWER_NOTE, compare_power
from tables import print_table

from skda.datasets import make_tobit_simulation

PROPORTIONS = (0.1, 0.2, 0.3)
MODEL = {
    "variable": "outcome",
    "covariates": ["z", "u"],
    "outcome_covariates": ["z"],
    "abundance_covariates": ["u"],
    "zero_covariates": [],
}


def simulate(replicates, **design):
    """Return the replicates' p-values per inference."""
    data = [make_tobit_simulation(**design) for _ in range(replicates)]
    return {
        inference: [
            METHODS["Tobit"](**MODEL, **settings).fit(X, y, depth=X["depth"]).test().pvalue for X, y in data
        ]
        for inference, settings in INFERENCES.items()
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=200, help="data sets per cell; the paper has 1,000")
    parser.add_argument("--samples", type=int, nargs="+", default=[100, 200], help="sample sizes")
    parser.add_argument("--effect", type=float, default=0.5, help="log odds per unit of log abundance")
    parser.add_argument(
        "--absence-effect",
        type=float,
        default=0.0,
        help="log odds where the taxon is absent; if not 0, presence matters in the null data too",
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of the simulation")
    args = parser.parse_args()
    common = {"absence_effect": args.absence_effect, "random_state": np.random.default_rng(args.seed)}

    rows = []
    for n, absent, censored in itertools.product(args.samples, PROPORTIONS, PROPORTIONS):
        null, alternative = (
            simulate(args.replicates, n_samples=n, absent=absent, censored=censored, effect=effect, **common)
            for effect in (0.0, args.effect)
        )
        rows.append({"Samples": n, "Absent": absent, "Censored": censored} | compare_power(null, alternative))
    title = f"Tobit Simulation 1: effect {args.effect}, absence effect {args.absence_effect}"
    print_table(title, rows, f"{args.replicates} data sets per figure. {POWER_NOTE}")


if __name__ == "__main__":
    main()
