"""What holds for any small valid table and design. SKDA_EXAMPLES sets the number of examples."""

import os
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skda import FlexibleQuasiLikelihood, JointMixtureTobit, MultiTaxonTester, OmnibusTester, ZINQLTester

pytestmark = [
    pytest.mark.filterwarnings("error", "ignore::skda.DesignWarning"),
    pytest.mark.parametrize(
        "estimator",
        [
            OmnibusTester(),
            *(
                method(inference=inference)
                for method in (ZINQLTester, FlexibleQuasiLikelihood, JointMixtureTobit)
                for inference in ("calibrated", "published")
            ),
        ],
        ids=repr,
    ),
]
seeded = settings(
    max_examples=int(os.environ.get("SKDA_EXAMPLES", 12)),
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
REFUSALS = ("too thin", "told apart from", "loses all", "only one value", "No taxon", "No samples are left")
TAXA = {
    "common": lambda rng, n: rng.poisson(rng.gamma(2, 50, n)) + 1,
    "sparse": lambda rng, n: rng.poisson(rng.gamma(1, 30, n)) * (rng.random(n) < 0.5),
    "heavy": lambda rng, n: np.floor(np.exp(rng.normal(1, 3, n))),
    "ties": lambda rng, n: rng.integers(0, 3, n),
    "once": lambda rng, n: 9 * (np.arange(n) == rng.integers(n)),
    "constant": lambda rng, n: np.full(n, 4),
    "absent": lambda rng, n: np.zeros(n),
}


@dataclass(frozen=True)
class Case:
    counts: pd.DataFrame
    meta: pd.DataFrame
    options: dict

    def results(self, estimator, **options):
        tester = MultiTaxonTester(estimator, min_prevalence=0, **self.options | options)
        return tester.fit(self.counts, metadata=self.meta).test()

    def baseline(self, estimator):
        """The results, unless the design is refused for a stated reason."""
        try:
            return self.results(estimator)
        except ValueError as error:
            if "failed" in str(error) or not any(reason in str(error) for reason in REFUSALS):
                raise
        reject()


@st.composite
def cases(draw, variables=("group", "arm", "dose", "phase", "group:time")):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    m, most_visits = draw(st.integers(6, 20)), draw(st.integers(1, 4))
    subject = np.repeat(np.arange(m), rng.integers(1, most_visits + 1, m))
    n = len(subject)
    meta = pd.DataFrame(
        {
            "subject": subject,
            "group": np.array(["a", "b"])[subject % 2],
            "arm": np.array(["a", "b", "c"])[subject % 3],
            "phase": np.array(["a", "b"])[rng.permutation(n) % 2],
            "dose": rng.lognormal(size=m)[subject],
            "time": rng.uniform(0, 100, n),
            "site": rng.choice(["x", "y"], m)[subject],
        },
        index=[f"s{k}" for k in range(n)],
    )
    kinds = ["common", "sparse", *draw(st.lists(st.sampled_from(list(TAXA)), max_size=4))]
    counts = pd.DataFrame({f"{kind}{j}": TAXA[kind](rng, n) for j, kind in enumerate(kinds)}, meta.index)
    if draw(st.booleans()):
        counts["one-sided"] = TAXA["common"](rng, n) * (meta["group"] == "b")
    counts.iloc[: draw(st.integers(0, 1))] = 0
    options = {
        "variable": draw(st.sampled_from(variables)),
        "covariates": draw(st.sampled_from([[], ["time"], ["time", "site"]])),
        "subject": draw(st.sampled_from([None, "subject"])),
    }
    return Case(counts, meta, options)


def assert_same_tests(found, expected, rtol):
    assert list(found["status"]) == list(expected["status"])
    assert_allclose(found["pvalue"], expected["pvalue"], rtol=rtol)


@seeded
@given(case=cases())
def test_pvalues_are_valid_and_inputs_unchanged(estimator, case):
    counts, meta = case.counts.copy(), case.meta.copy()
    results = case.baseline(estimator)
    assert list(results.index) == list(counts.columns)
    assert "failed" not in set(results["status"])
    assert results["status"].notna().all()
    assert (results["pvalue"].notna() == (results["status"] == "ok")).all()
    pvalues = results.filter(regex="[pq]value$")
    assert (pvalues.isna() | ((pvalues >= 0) & (pvalues <= 1))).all(axis=None)
    assert not np.isinf(results["effect"]).any()
    assert_frame_equal(case.counts, counts)
    assert_frame_equal(case.meta, meta)


@seeded
@given(case=cases(), size=st.integers(1, 3), n_jobs=st.sampled_from([1, 2]))
def test_order_chunks_and_threads_change_nothing(estimator, case, size, n_jobs):
    expected = case.baseline(estimator)
    counts = case.counts.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=size)
    found = replace(case, counts=counts, meta=case.meta[::-1]).results(
        estimator, chunk_size=size, n_jobs=n_jobs
    )
    assert_same_tests(found.loc[expected.index], expected, 1e-7)


@seeded
@given(case=cases())
def test_percentages_equal_proportions(estimator, case):
    shares = case.counts.div(case.counts.sum(axis=1).clip(lower=1), axis=0)
    expected = replace(case, counts=shares).baseline(estimator)
    assert_same_tests(replace(case, counts=100 * shares).results(estimator), expected, 1e-4)


@seeded
@given(case=cases(("group", "arm", "phase", "group:time")))
def test_swapping_the_reference_keeps_pvalues_and_negates_effects(estimator, case):
    expected, found = case.baseline(estimator), case.results(estimator, reference="b")
    assert_same_tests(found, expected, 1e-4)
    assert_allclose(found["effect"], -expected["effect"], rtol=1e-3, atol=1e-6)


@seeded
@given(case=cases(), unit=st.sampled_from([1e-6, -7.0, 86400.0]), offset=st.sampled_from([0, 2e4]))
def test_units_of_a_covariate_change_nothing(estimator, case, unit, offset):
    case = replace(case, options=case.options | {"covariates": ["time"]})
    expected = case.baseline(estimator)
    meta = case.meta.assign(time=(case.meta["time"] + offset) * unit)
    assert_same_tests(replace(case, meta=meta).results(estimator), expected, 1e-4)
