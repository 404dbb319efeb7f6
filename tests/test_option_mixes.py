"""Under any mix of options and kinds of table, all that reads a fit gives the same once it is stored."""

import pickle
import re

import numpy as np
import pytest
from anndata import AnnData, read_h5ad
from pandas.testing import assert_frame_equal
from scipy import sparse

import skda
from skda import MultiTaxonTester, Results
from skda.report import to_html
from tests.test_invariance import mouse_study, random_mix

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")

#: The ways in which a table of counts may have been saved.
TABLES = [
    lambda counts, rng: counts,
    lambda counts, rng: counts + 1,
    lambda counts, rng: counts + 0.5,
    lambda counts, rng: counts + (counts > 0) * (rng.random(counts.shape) < 0.3) * rng.random(counts.shape),
    lambda counts, rng: 100 * counts / counts.sum(axis=1, keepdims=True).clip(1),
    lambda counts, rng: sparse.csr_matrix(counts),
]


def untidy_mix(seed):
    """A random mix, with some of: gaps, a rare level, strata of one group, and further options."""
    study, options = random_mix(seed)
    rng = np.random.default_rng([seed, 1])
    metadata = study.obs.assign(reads=study.X.sum(axis=1))
    if rng.random() < 0.3:
        for name in ("weight", "diet", "intake"):
            metadata[name] = metadata[name].mask(rng.random(study.n_obs) < 0.05)
    if rng.random() < 0.3:
        metadata.loc[metadata["mouse"] == "m1", "diet"] = "agar"
    if rng.random() < 0.2:
        options["strata"] = "cage"
    if rng.random() < 0.3 and options["variable"] == "diet":
        options["contrasts"] = "pairwise"
    if rng.random() < 0.15:
        options["taxon_covariates"] = ["dna"]
    if rng.random() < 0.2:
        options["depth"] = "reads"
    table = TABLES[rng.integers(len(TABLES))](study.X, rng)
    dna = rng.poisson(study.X + 5)
    return AnnData(table, metadata, study.var, layers={"dna": dna}), options


def read_everything(results):
    """The tables and the texts that the results give."""
    associations = results.associations()
    tables = [associations, results.community_test(), results.decisions()]
    texts = [results.methods()]
    selectors = associations.filter(["variable", "rank", "subset"]).drop_duplicates().to_dict("records")
    for row in selectors:
        selector = {name: value for name, value in row.items() if value}
        for level in [None, *results.analysis(**selector).contrasts]:
            tables.append(results.test(level, **selector))
            summary = results.summary(level, **selector)
            texts += [str(summary), summary._repr_html_()]
    return tables, texts


def check_readers(tester, study, path):
    tables, texts = read_everything(tester.results_)
    assert len(tester.methods().split()) <= 250
    for text in [*texts[:1], *texts[1::2], *tester.decisions().to_numpy().ravel()]:
        assert not re.search(r"\b(nan|None|inf)\b(?<!=None)", text), text
    assert len(tester.abundances(study)) > 0
    assert tester.transform(study).shape == (study.n_obs, tester.get_support().sum())
    assert to_html(study, tester).startswith("<!")

    stored = study.copy()
    skda.tl.store(stored, tester)
    stored.write_h5ad(path)
    for copy in (pickle.loads(pickle.dumps(tester)).results_, Results.from_anndata(read_h5ad(path))):
        copied_tables, copied_texts = read_everything(copy)
        assert copied_texts == texts
        for copied, table in zip(copied_tables, tables, strict=True):
            assert_frame_equal(copied, table)
    assert len(Results.from_table(tester.associations()).associations()) == len(tables[0])


@pytest.mark.parametrize("seed", range(12))
def test_every_reader_takes_every_fit(seed, tmp_path):
    study, options = untidy_mix(seed)
    tester = MultiTaxonTester(progress=False, **options).fit(study)
    check_readers(tester, study, tmp_path / "study.h5ad")


@pytest.mark.parametrize("within_subjects", ["auto", False])
@pytest.mark.parametrize("variable", ["diet", "Surv(weeks, ill)"])
def test_what_never_changes_within_mice_is_not_said_to_be_compared_within_them(variable, within_subjects):
    study = mouse_study(np.random.default_rng(0), 2, 24)
    options = {"variable": variable, "subject": ["cage", "mouse"], "within_subjects": within_subjects}
    tester = MultiTaxonTester(**options).fit(study)
    assert "within cages" in tester.methods() or "within and between cages" in tester.methods()
    assert "between mice" not in tester.methods() + " ".join(str(tester.summary()).split())
    assert not tester.decisions()["override"].str.contains("within_subjects=True").any()


@pytest.mark.parametrize("cohort", [None, "room"])
def test_events_with_no_one_else_at_risk_in_their_stratum_are_refused(cohort):
    study = mouse_study(np.random.default_rng(0), 1, 60)
    is_last = study.obs["weeks"] == study.obs.groupby("cage")["weeks"].transform("max")
    study.obs["ill"] = is_last.astype(int)
    with pytest.raises(ValueError, match="aliased with covariates"):
        MultiTaxonTester(variable="Surv(weeks, ill)", strata="cage", cohort=cohort).fit(study)
