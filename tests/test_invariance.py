"""Under any mix of options, p-values do not depend on how a study happens to be written down.

To cover a new option, add a line to `OPTIONS`. To cover a new invariance, add a function to `CHANGES`.
SKDA_MIXES sets the number of mixes.
"""

import os

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from pandas.testing import assert_series_equal

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, ZINQLTester

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")
MIXES = int(os.environ.get("SKDA_MIXES", 32))

VARIABLES = ["genotype", "diet", "fasted", "intake", "genotype:fasted", "Surv(weeks, ill)"]
VARIABLES += [["fasted", "intake"], ["genotype:fasted", "intake"]]
#: Each option's probability of being in a mix, the visits per mouse that it needs, and its values.
OPTIONS = {
    "subject": (1.0, 2, ["mouse", ["cage", "mouse"]]),
    "time": (0.5, 3, ["day"]),
    "coordinates": (0.2, 1, [["east", "north"]]),
    "baseline": (0.15, 2, [("visit", 0)]),
    "covariates": (0.5, 1, [["weight"], ["weight", "room"]]),
    "strata": (0.25, 1, ["room"]),
    "cohort": (0.2, 1, ["room"]),
    "by": (0.15, 1, ["sex"]),
    "rank": (0.15, 1, ["family"]),
    "normalization": (0.15, 1, ["reference"]),
    "mutually_adjusted": (0.5, 1, [False]),
    "estimator": (0.25, 1, [ZINQLTester(), FlexibleQuasiLikelihood(), JointMixtureTobit()]),
    "within_subjects": (0.2, 2, [False]),
    "ignore_columns": (0.2, 1, ["weight", ["cage", "day"]]),
}
#: What tells the rows of a result apart.
KEYS = ["subset", "rank", "cohort", "variable", "level", "reference", "taxon"]


def mouse_study(rng, visits, n_mice, n_taxa=14):
    """Two mice to a cage, with some visits missed. Depth follows `intake`, so that reads are subsampled."""
    mouse = np.arange(n_mice).repeat(visits)
    visit = np.tile(np.arange(visits), n_mice)
    n = len(mouse)
    levels = {
        "genotype": ["ko", "wt"],
        "diet": ["chow", "fat", "fibre"],
        "room": ["east", "west"],
        "sex": ["f", "m"],
        "ill": [1, 1, 0],
        "weeks": np.arange(1, 30),
        "weight": rng.uniform(18, 32, n_mice).round(1),
    }
    metadata = pd.DataFrame(
        {name: rng.permutation(np.resize(v, n_mice))[mouse] for name, v in levels.items()}
    )
    metadata = metadata.assign(
        mouse=[f"m{k}" for k in mouse],
        cage=[f"c{k}" for k in mouse // 2],
        visit=visit,
        day=10 * visit + rng.integers(4, size=n),
        fasted=rng.choice(["no", "yes"], n),
        intake=rng.normal(size=n),
        east=np.sin(mouse),
        north=np.sqrt(mouse),
    ).rename(index="s{}".format)

    logs = np.linspace(0, -5, n_taxa) + rng.normal(size=(n, n_taxa))
    logs += rng.normal(0, 0.5, (n_mice, n_taxa))[mouse]
    logs[:, 1] += 1.5 * (metadata["genotype"] == "ko").to_numpy()
    logs[:, 2] += 0.3 * metadata["intake"].to_numpy()
    present = rng.random((n, n_taxa)) < np.linspace(1, 0.45, n_taxa)
    depth = np.exp(rng.normal(7, 0.5, n) + 0.3 * metadata["intake"].to_numpy())
    counts = rng.poisson(np.exp(logs) * present * depth[:, None])
    taxonomy = pd.DataFrame({"family": [f"F{k // 2}" for k in range(n_taxa)]}).rename(index="t{}".format)
    return AnnData(counts, metadata, taxonomy)[rng.random(n) < 0.87].copy()


def random_mix(seed):
    rng = np.random.default_rng(seed)
    visits, n_mice = [(1, 50), (1, 110), (2, 24), (3, 18), (10, 8)][rng.integers(5)]
    options = {"variable": VARIABLES[seed % len(VARIABLES)]}
    for name, (probability, fewest_visits, values) in OPTIONS.items():
        if visits >= fewest_visits and rng.random() < probability:
            options[name] = values[rng.integers(len(values))]
    return mouse_study(rng, visits, n_mice), options


def all_pvalues(study, options):
    """Those of each taxon and of the community, by what was tested."""
    tester = MultiTaxonTester(progress=False, **options).fit(study)
    results = pd.concat([tester.associations(), tester.community_test()], ignore_index=True)
    keys = results.filter(KEYS).astype(object).fillna("").astype(str)
    return results["pvalue"].set_axis(pd.MultiIndex.from_frame(keys)).sort_index()


def with_columns(study, **columns):
    return AnnData(study.X, study.obs.assign(**columns), study.var)


def reorder_samples_taxa_and_variables(study, options, rng):
    if isinstance(options["variable"], list):
        options = options | {"variable": options["variable"][::-1]}
    return study[rng.permutation(study.n_obs)][:, rng.permutation(study.n_vars)].copy(), options


def rename_clusters_and_reorder_strata(study, options, rng):
    columns = {"room": pd.Categorical(study.obs["room"], ["west", "east"])}
    for name in ("mouse", "cage"):
        codes, labels = pd.factorize(study.obs[name])
        columns[name] = [f"{name} {k}" for k in rng.permutation(len(labels))[codes]]
    return with_columns(study, **columns), options


def negate_numbers(study, options, rng):
    return with_columns(study, intake=-study.obs["intake"], weight=-study.obs["weight"]), options


CHANGES = [reorder_samples_taxa_and_variables, rename_clusters_and_reorder_strata, negate_numbers]


@pytest.fixture(scope="module")
def fitted_mixes():
    """By seed. A mix that the study cannot support, such as a subset of too few mice, is refused."""
    fitted = {}
    for seed in range(MIXES):
        study, options = random_mix(seed)
        try:
            fitted[seed] = study, options, all_pvalues(study, options)
        except ValueError:
            continue
    return fitted


def test_most_mixes_are_accepted_and_every_option_is_among_them(fitted_mixes):
    assert len(fitted_mixes) > 0.75 * MIXES
    assert {name for _, options, _ in fitted_mixes.values() for name in options} == {"variable", *OPTIONS}


@pytest.mark.parametrize("change", CHANGES, ids=lambda change: change.__name__)
def test_no_p_value_moves(fitted_mixes, change):
    moved = {}
    for seed, (study, options, expected) in fitted_mixes.items():
        found = all_pvalues(*change(study, options, np.random.default_rng(seed)))
        try:
            assert_series_equal(found, expected, rtol=1e-3, atol=0)
        except AssertionError:
            moved[seed] = options
    assert not moved


def test_any_difference_is_tested_though_no_cohort_can_test_the_reference_level():
    study = mouse_study(np.random.default_rng(0), 1, 60)
    diet = np.resize(["fat", "fibre"], study.n_obs).astype(object)
    diet[[np.argmax(study.obs["room"] == room) for room in ("east", "west")]] = "chow"
    study = with_columns(study, diet=diet)
    rare, common = (
        MultiTaxonTester(variable="diet", cohort="room", reference=reference).fit(study)
        for reference in ("chow", "fat")
    )
    assert_series_equal(rare.test()["pvalue"], common.test()["pvalue"], rtol=1e-3)
    assert rare.test()["pvalue"].notna().all()
    assert "diet" in str(rare.summary())
