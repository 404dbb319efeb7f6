import re
from html import unescape

import numpy as np
import pytest

import skda
from skda.report import to_html

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")


def methods_of(study, tester):
    section = to_html(study, tester.fit(study)).split('<h2 id="methods">')[1].split("<h2")[0]
    paragraph = re.search('<p id="paragraph">(.*)</p>', section)[1]
    return unescape(paragraph), re.findall("<li>(.*?)</li>", section)


@pytest.mark.parametrize("variable", ["group", "antibiotics"])
def test_the_report_has_the_testers_paragraph_and_each_reference_that_it_cites(variable):
    tester = skda.MultiTaxonTester(variable=variable, subject="subject", correction="fdr_weighted")
    text, references = methods_of(skda.datasets.make_demo_study(n_subjects=20, n_taxa=10), tester)
    assert text == tester.methods()
    assert re.findall(r"doi:[^)]+", text) == [reference.split()[-1] for reference in references]
    assert "from 20 subjects" in text
    assert "of like prevalence" in text
    assert len(references) >= 5


def test_methods_cite_only_what_was_used():
    estimator = skda.FlexibleQuasiLikelihood(inference="published")
    tester = skda.MultiTaxonTester(estimator, variable="group", correction="holm")
    text, references = methods_of(skda.datasets.make_case_control_study(n_samples=60, n_taxa=10), tester)
    assert "Holm" in text
    assert "saddlepoint" not in text
    assert [reference[:5] for reference in references] == ["Shi Y"]


def test_what_holds_for_one_variable_names_it_and_no_sentence_comes_twice():
    study = skda.datasets.make_case_control_study(n_samples=96, n_taxa=12)
    mouse = np.arange(96) // 4
    study.obs["mouse_id"] = [f"m{k}" for k in mouse]
    study.obs["cage_id"] = [f"c{k}" for k in mouse // 2]
    study.obs["donor"] = np.where(mouse < 12, "healthy", "ill")
    study.obs["genotype"] = np.where(mouse % 2, "wild", "mutant")
    tester = skda.MultiTaxonTester(variable=["donor", "genotype"], subject=["cage_id", "mouse_id"])
    text, _ = methods_of(study, tester)
    assert "96 samples from 24 mice (mouse_id) in 12 cages (cage_id)" in text
    assert "whole cages" in text
    sentences = re.split(r"(?<=\.) (?=[A-Z])", text)
    assert len(sentences) == len(set(sentences))
    assert "whole cages (for donor)" in text
    assert "whole mice within cages (for genotype)" in text
    assert text.count("saddlepoint") == text.count("Cauchy") == 1


def test_a_scan_of_many_variables_has_a_short_paragraph_with_ranges():
    study = skda.datasets.make_case_control_study(n_samples=80, n_taxa=10)
    random = np.random.default_rng(0)
    names = [f"metabolite_{k}" for k in range(12)]
    for n_missing, name in enumerate(names):
        values = np.log(study.X.sum(axis=1)) + random.normal(size=80)
        values[:n_missing] = np.nan
        study.obs[name] = values
    text, _ = methods_of(study, skda.MultiTaxonTester(variable=names, mutually_adjusted=False))
    assert text.count("subsampled") == text.count("saddlepoint") == 1
    assert "left out 0–11 samples with missing values" in text


def test_a_name_that_reads_like_prose_changes_no_other_word():
    """Sentences were once split at full stops, and searched for citations and for the word "subject"."""
    study = skda.datasets.make_case_control_study(n_samples=60, n_taxa=10)
    odd = "Dr. Li et al. 2025 subject 3"
    study.obs[odd] = study.obs["group"]
    study.obs["cage"] = study.obs["group"].astype(str) + (np.arange(60) % 10).astype(str)
    texts = {}
    for name, other in ((odd, "group"), ("group", odd)):
        one = study.copy()
        del one.obs[other]
        tester = skda.MultiTaxonTester(skda.FlexibleQuasiLikelihood(), variable=name, subject="cage")
        texts[name] = methods_of(one, tester)
    assert texts[odd][0].replace(odd, "group").replace(".", "") == texts["group"][0].replace(".", "")
    assert texts[odd][1] == texts["group"][1]


@pytest.mark.parametrize("cohort", [None, "site"])
def test_the_test_of_any_difference_is_the_one_that_is_described(cohort):
    study = skda.datasets.make_case_control_study(n_samples=90, n_taxa=10)
    study.obs["diet"] = np.resize(["a", "b", "c"], 90)
    study.obs["site"] = np.resize(["north", "south"], 90)
    tester = skda.MultiTaxonTester(variable="diet", cohort=cohort)
    text, _ = methods_of(study, tester)
    assert "Simes' combination of the tests of each group against the rest" in tester.design_.inference
    assert "Simes" in text
    assert ("random-effects meta-analysis" in text) == bool(cohort)
    rest = skda.MultiTaxonTester(variable="diet", cohort=cohort, contrasts="rest").fit(study)
    ordered = np.sort([rest.test(level)["pvalue"] for level in "abc"], axis=0)
    simes = (ordered * 3 / np.array([[1], [2], [3]])).min(axis=0)
    np.testing.assert_allclose(tester.test()["pvalue"], simes, rtol=1e-6)
