"""How often each interval of `params_` holds the truth, in each paper's simulation at its larger sample size.

The quasi-likelihood and the Tobit are simulated from their own models, so the truth is known. ZINQ-L's
simulations are not linear in log abundance, so its truth is the fit to 100 replicates together.
"""

import argparse
import itertools

import numpy as np
import pandas as pd
from methods import INFERENCES, METHODS
from paper_tobit import MODEL, PROPORTIONS
from rates import proportion_error
from scipy.special import logit
from tables import print_table

from skda import datasets

WANTED = (0.92, 0.98)
POOLED = 100
#: Of Simulation 2's 118 taxa, the first common and the first rare ones.
TAXA = ["taxon_1", "taxon_2", "taxon_59", "taxon_60"]


def coverage(fits, truth):
    """Per parameter, among the fits that gave it an interval."""
    low, high = (np.array([fit[end] for fit in fits]) for end in ("ci_low", "ci_high"))
    truth = np.asarray(truth)
    n = (~np.isnan(low)).sum(axis=0)
    # A quantile of counts can be the same whole number in every replicate, but for rounding error.
    held = ((low - 1e-6 <= truth) & (truth <= high + 1e-6)).sum(axis=0)
    return pd.DataFrame({"coverage": held / np.maximum(n, 1), "n": n}, fits[0].index)[n > 0]


def quasi(replicates, rng):
    """`params_` does not depend on the inference."""
    for distribution in ("negative_binomial", "poisson", "gamma", "pareto"):
        data = (datasets.make_fql_simulation(distribution, random_state=rng) for _ in range(replicates))
        fits = [METHODS["FQL"](variable="x").fit(X, y).params_ for X, y in data]
        yield distribution, "both", coverage(fits, [1.0, 0.2])


def tobit(replicates, rng):
    for absent, censored in itertools.product(PROPORTIONS, PROPORTIONS):
        design = {"absent": absent, "censored": censored, "random_state": rng}
        data = [datasets.make_tobit_simulation(200, **design) for _ in range(replicates)]
        truth = [3.0, 0.5, 0.5, -3.0, -6.0, 0.5, 1.2, logit(absent)]
        for inference, settings in INFERENCES.items():
            fits = [METHODS["Tobit"](**MODEL, **settings).fit(X, y, depth="depth").params_ for X, y in data]
            yield f"{absent:.0%} absent, {censored:.0%} censored", inference, coverage(fits, truth)


def zinql(replicates, rng):
    first = [datasets.make_zinql_simulation1(500, random_state=rng) for _ in range(replicates)]
    second = [
        datasets.make_zinql_simulation2(500, altered="common", random_state=rng)[:, TAXA].copy()
        for _ in range(replicates)
    ]
    for name, studies in {"Simulation 1": first, "Simulation 2": second}.items():
        frames = [study.obs.drop(columns="depth") for study in studies]
        pooled = pd.concat(
            [
                frame.assign(subject=frame["subject"].cat.codes.astype(int) + 500 * k)
                for k, frame in enumerate(frames[:POOLED])
            ],
            ignore_index=True,
        )
        for (j, taxon), (inference, settings) in itertools.product(
            enumerate(studies[0].var_names), INFERENCES.items()
        ):
            model = METHODS["ZINQ-L"](variable="antibiotics", **settings)
            counts = [study.X[:, j] for study in studies]
            fits = [model.fit(X, y, subject="subject").params_ for X, y in zip(frames, counts, strict=True)]
            truth = model.fit(pooled, np.concatenate(counts[:POOLED]), subject="subject").params_["coef"]
            found = coverage(fits, truth)
            # Only presence depends on the inference.
            yield f"{name}, {taxon}", inference, found.loc[["presence"]] if settings else found


def main():
    papers = {"quasi": quasi, "tobit": tobit, "zinql": zinql}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=500, help="data sets per setting")
    parser.add_argument("--only", nargs="+", choices=papers, default=list(papers), help="the papers")
    parser.add_argument("--seed", type=int, default=0, help="seed of the simulation")
    args = parser.parse_args()

    for paper in args.only:
        results = papers[paper](args.replicates, np.random.default_rng(args.seed))
        table = pd.concat(
            {(setting, mode): found for setting, mode, found in results}, names=["setting", "inference"]
        )
        by_parameter = table.groupby(["inference", "part", "term"], sort=False)["coverage"]
        ranges = (100 * by_parameter.agg(["mean", "min", "max"])).reset_index()
        error = 100 * proportion_error(0.95, args.replicates)
        note = f"{args.replicates} data sets per setting, so one Monte Carlo standard error is {error:.1f}."
        print_table(f"{paper}: coverage in %, over the settings", ranges.to_dict("records"), note)
        outside = table[~table["coverage"].between(*WANTED)].reset_index()
        outside["coverage"] *= 100
        if len(outside):
            print_table(
                f"{paper}: {len(outside)} of {len(table)} are outside 92-98%", outside.to_dict("records")
            )


if __name__ == "__main__":
    main()
