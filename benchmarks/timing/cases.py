"""One analysis for each feature, and a simulated study that suits them all."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import skda


@dataclass(frozen=True)
class Case:
    """`settings` go to the tester and `options` to the command, which lacks the feature if they are None."""

    name: str
    settings: dict = field(default_factory=dict)
    options: str | None = ""
    variables: tuple = ("arm",)
    one_taxon: bool = False
    scan: bool = False
    n_samples: int | None = None
    #: Alters a copy of the simulated study.
    change: Callable | None = None

    def study(self, adata):
        adata = adata[: self.n_samples].copy()
        adata.X = adata.to_df().to_numpy()
        if self.change:
            self.change(adata)
        return adata


def root_scores(batch):
    return {"root": np.sqrt(batch.abundance), "found": batch.reads > 0}


def add_pseudocount(adata):
    adata.X = adata.X + 1


def estimate_counts(adata):
    """Near whole numbers, as where reads are shared out between similar taxa."""
    adata.X = adata.X + (adata.X > 0) * np.random.default_rng(0).uniform(-0.05, 0.05, adata.shape)


def vary_depth_by_site(adata):
    """The treated are shallower at one site, and the controls at the others."""
    is_shallow = ((adata.obs["arm"] == "treated") == (adata.obs["site"] == "east")).to_numpy()
    adata.X = np.random.default_rng(0).binomial(adata.X.astype(int), np.where(is_shallow, 0.25, 1)[:, None])


def treat_one_site(adata):
    adata.obs.loc[adata.obs["site"] == "west", "arm"] = "treated"


CASES = (
    Case("Two groups", one_taxon=True, scan=True),
    Case("Three variables", variables=("arm", "bmi", "sex")),
    Case("Pairwise, 3 levels", {"contrasts": "pairwise"}, "--contrasts pairwise", ("stage",)),
    Case("Trend, 3 levels", {"contrasts": "trend"}, "--contrasts trend", ("stage",)),
    Case("Each of 3 levels against the rest", {"contrasts": "rest"}, "--contrasts rest", ("stage",)),
    Case("Time to an event", variables=("Surv(months, died)",), one_taxon=True),
    Case("One time series", {"time": "day"}, "--time day", ("bmi",)),
    Case("Three subsets", {"by": "site"}, "--by site"),
    Case("Two ranks", {"rank": ["genus", "family"]}, "--rank genus family"),
    Case(
        "Baseline",
        {"subject": "mouse", "baseline": ("visit", "before")},
        "--subject mouse --baseline visit=before",
    ),
    Case("Taxon covariates", {"taxon_covariates": ["dna"]}, None),
    Case("Three cohorts", {"cohort": "site"}, "--cohort site"),
    Case("Strata", {"strata": "site"}, "--strata site", one_taxon=True, scan=True),
    Case("Nested units", {"subject": ["cage", "mouse"]}, "--subject cage mouse", one_taxon=True, scan=True),
    Case(
        "Within subjects",
        {"subject": "mouse", "within_subjects": True},
        "--subject mouse --within-subjects true",
        ("visit",),
        one_taxon=True,
        scan=True,
    ),
    Case("Coordinates", {"coordinates": ["east", "north"]}, "--coordinates east north", scan=True),
    Case("A pseudocount", one_taxon=True, scan=True, change=add_pseudocount),
    Case("Estimated counts", one_taxon=True, scan=True, change=estimate_counts),
    Case(
        "Depth by site",
        {"strata": "site"},
        "--strata site",
        one_taxon=True,
        scan=True,
        change=vary_depth_by_site,
    ),
    Case(
        "A stratum with one arm",
        {"strata": "site"},
        "--strata site",
        one_taxon=True,
        scan=True,
        change=treat_one_site,
    ),
    Case(
        "`ignore_columns`",
        {"subject": None, "ignore_columns": ["cage", "mouse"]},
        "--ignore-columns cage mouse",
        scan=True,
    ),
    Case("8 against 8 samples", one_taxon=True, n_samples=16),
    Case("`fdr_weighted`", {"correction": "fdr_weighted"}, "--correction fdr_weighted"),
    Case("`ScoreTester`", {"estimator": skda.ScoreTester(scores=root_scores)}, None, one_taxon=True),
)


def simulate(n_samples, n_taxa):
    """Each cage has one arm and two mice, and each mouse two visits."""
    adata, rng = skda.datasets.make_case_control_study(n_samples, n_taxa), np.random.default_rng(0)
    row = np.arange(n_samples)
    adata.obs = adata.obs[["age", "sex"]].assign(
        arm=np.where(row // 4 % 2, "treated", "control"),
        stage=rng.choice(["stage 1", "stage 2", "stage 3"], n_samples),
        bmi=rng.normal(25, 4, n_samples),
        site=np.array(["east", "north", "west"])[row // 8 % 3],
        cage=[f"c{i}" for i in row // 4],
        mouse=[f"m{i}" for i in row // 2],
        visit=np.where(row % 2, "after", "before"),
        day=row,
        months=rng.exponential(24, n_samples),
        died=rng.random(n_samples) < 0.6,
        east=rng.uniform(0, 1000, n_samples),
        north=rng.uniform(0, 1000, n_samples),
    )
    adata.layers["dna"] = rng.poisson(adata.to_df().to_numpy() + 0.5)
    return adata
