"""P-values in spatial surveys, with and without their coordinates.

The samples of a table are scattered over a made-up area. Each taxon is thinned by a smooth field of its own,
and the variable is another such field, so that no taxon depends on it.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import rankdata
from tables import print_table

import skda

LEVELS = (0.05, 0.01, 0.001)
NOTE = (
    "The proportion of p-values under each level, over that level: 1 is right. The other columns are "
    "proportions of tables, and of effects whose 95% interval leaves out 0."
)


class Area:
    """Samples at `places`, and Gaussian fields over them. Fields of different `visits` are independent."""

    def __init__(self, rng, places, smoothness=1, visits=None):
        self.rng = rng
        self.places = places
        covariance = np.exp(-((cdist(places, places) / rng.uniform(0.1, 0.4)) ** smoothness))
        if visits is not None:
            covariance *= visits[:, None] == visits
        self.factor = np.linalg.cholesky(covariance + 1e-6 * np.eye(len(places)))

    def field(self, *shape):
        return self.factor @ self.rng.normal(size=(len(self.places), *shape))


def scattered(rng, n, axes=2, smoothness=1):
    area = Area(rng, rng.random((n, axes)), smoothness)
    return area, {"x": area.field()}, {}


def transect(rng, n):
    return scattered(rng, n, axes=1)


def three_axes(rng, n):
    return scattered(rng, n, axes=3)


def very_smooth(rng, n):
    return scattered(rng, n, smoothness=2)


def thirty_samples(rng, n):
    return scattered(rng, 30)


def clumped(rng, n):
    area = Area(rng, rng.random((8, 2))[rng.integers(8, size=n)] + rng.normal(0, 0.03, (n, 2)))
    return area, {"x": area.field()}, {}


def gradient(rng, n):
    area = Area(rng, rng.random((n, 2)))
    return area, {"x": area.places[:, 0]}, {}


def rare_habitat(rng, n):
    area, columns, _ = scattered(rng, n)
    return area, {"x": 1 * (rankdata(columns["x"]) < 0.15 * n)}, {}


def three_habitats(rng, n):
    area, columns, _ = scattered(rng, n)
    return area, {"x": pd.qcut(columns["x"], 3, ["a", "b", "c"])}, {}


def covariate_and_strata(rng, n):
    area, columns, _ = scattered(rng, n)
    columns |= {"z": columns["x"] + area.field(), "half": area.places[:, 0] > 0.5}
    return area, columns, {"covariates": ["z"], "strata": "half"}


def cohorts(rng, n):
    area, columns, _ = scattered(rng, n)
    return area, columns | {"third": pd.qcut(area.places[:, 0], 3, ["a", "b", "c"])}, {"cohort": "third"}


def interaction(rng, n):
    area, columns, _ = scattered(rng, n)
    return area, columns | {"z": 1 * (rankdata(area.field()) > n / 2)}, {"variable": "x:z"}


def time_to_event(rng, n):
    area, columns, _ = scattered(rng, n)
    event, end = rng.exponential(np.exp(columns["x"])), rng.exponential(2, n)
    return area, {"days": np.minimum(event, end), "died": 1 * (event < end)}, {"variable": "Surv(days, died)"}


def repeated_locations(rng, n):
    area = Area(rng, rng.random((n // 3, 2)).repeat(3, axis=0))
    return area, {"x": area.field() + rng.normal(0, 0.3, len(area.places))}, {}


def between_plots(rng, n):
    area, _, _ = repeated_locations(rng, n)
    plot = np.arange(len(area.places)) // 3
    return area, {"x": area.field()[3 * plot], "plot": plot}, {"subject": "plot"}


def within_plots(rng, n):
    """Each plot is visited twice, and the fields have changed in between."""
    plot, visit = np.divmod(np.arange(n // 2 * 2), 2)
    area = Area(rng, rng.random((n // 2, 2))[plot], visits=visit)
    return (
        area,
        {"x": area.field(), "plot": plot, "visit": visit},
        {"subject": "plot", "covariates": ["visit"]},
    )


def habitat_by_visit(rng, n):
    area, columns, _ = within_plots(rng, n)
    habitat = rankdata(columns["x"][::2]) > n / 4
    return area, columns | {"x": 1 * habitat.repeat(2)}, {"subject": "plot", "variable": "x:visit"}


DESIGNS = [
    *(scattered, transect, three_axes, very_smooth, thirty_samples, clumped, gradient, rare_habitat),
    *(three_habitats, covariate_and_strata, cohorts, interaction, time_to_event, repeated_locations),
    *(between_plots, within_plots, habitat_by_visit),
]


def trial(table, design, args, rng):
    area, columns, options = design(rng, args.samples)
    table = table[rng.permutation(len(table))[: len(area.places)]]
    taxa = rng.permutation(np.flatnonzero((table > 0).mean(axis=0) >= 0.2))[: args.taxa]
    kept = rng.binomial(table[:, taxa], np.exp(np.minimum(1.5 * area.field(len(taxa)) - 2, 0)))
    counts = np.column_stack([kept, table.sum(axis=1) - kept.sum(axis=1)])
    axes = dict(zip(["east", "north", "height"], area.places.T, strict=False))
    options = {"variable": "x", "subject": False, "min_prevalence": 0, "progress": False} | options
    tester = skda.MultiTaxonTester(getattr(skda, args.method)(), **options)
    tester.set_params(coordinates=None if args.without else list(axes))
    tester.fit(counts, metadata=pd.DataFrame(columns | axes))
    found = tester.test().iloc[:-1].dropna(subset="pvalue")
    community = tester.community_test().iloc[0]
    effects = found.dropna(subset="effect")
    return {f"p < {level}": (found["pvalue"] < level).mean() / level for level in LEVELS} | {
        "Any discovery": found["significant"].any(),
        "Community p ≤ 0.05": community.get("variable_pvalue", community["pvalue"]) <= 0.05,
        "Intervals": ((effects["ci_low"] > 0) | (effects["ci_high"] < 0)).mean(),
    }


def read_table(args):
    if args.table:
        values = skda.read(args.table, orientation=args.orientation).X
    else:
        values = skda.datasets.make_case_control_study(400, 600).X
    return (values.toarray() if sparse.issparse(values) else np.asarray(values)).astype(np.int64)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("table", nargs="?", help="a table of counts; otherwise one is simulated")
    parser.add_argument("--orientation", help="as for skda.read")
    parser.add_argument("--replicates", type=int, default=200, help="tables per design")
    parser.add_argument("--samples", type=int, default=120)
    parser.add_argument("--taxa", type=int, default=100)
    parser.add_argument("--method", default="OmnibusTester", help="an estimator's class")
    parser.add_argument("--without", action="store_true", help="leave the coordinates unnamed")
    parser.add_argument("--only", nargs="+", choices=[design.__name__ for design in DESIGNS])
    args = parser.parse_args()
    table = read_table(args)
    rows = []
    for seed, design in enumerate(DESIGNS):
        if args.only is None or design.__name__ in args.only:
            rng = np.random.default_rng(seed)
            with warnings.catch_warnings(action="ignore"):
                trials = pd.DataFrame([trial(table, design, args, rng) for _ in range(args.replicates)])
            rows.append({"Design": design.__name__.replace("_", " ")} | trials.astype(float).mean().to_dict())
    print_table("A smooth variable that no taxon depends on", rows, NOTE)


if __name__ == "__main__":
    main()
