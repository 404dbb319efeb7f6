import re

import numpy as np
import pytest

import skda
from skda.cli._summary import describe_run

pytestmark = pytest.mark.filterwarnings("ignore::skda.DesignWarning")


@pytest.fixture(scope="module")
def study():
    study = skda.datasets.make_case_control_study(n_taxa=40)
    study.obs["case"] = (study.obs["group"] == "treated").astype(int)
    study.obs.loc[study.obs_names[0], "age"] = np.nan
    return study


def test_the_terminal_leads_with_the_answer_and_words_the_top_hit(study):
    tester = skda.MultiTaxonTester(variable="case", covariates=["age"]).fit(study)
    table, printed = tester.test(), describe_run(tester.results_)
    assert re.match(
        rf"{table['significant'].sum()} tax(on is|a are) significantly associated with case", printed
    )
    assert f"p = {tester.community_test()['pvalue'][0]:.2g}" in printed.splitlines()[1]
    assert "1 sample with missing values" in printed
    top = table.loc[table["pvalue"].idxmin()]
    fold_change = re.search(rf"{top.name} .*fold change ([\d.]+)", printed)[1]
    assert float(fold_change) == pytest.approx(np.exp(top["effect"]), rel=0.05)
    assert "saddlepoint" not in printed
    assert str(tester.summary()).count("relative abundance") == 1
    assert not re.search(
        r"fdr_bh|OmnibusTester|case \(continuous|\b1 samples", printed + str(tester.summary())
    )


def test_a_run_without_correction_claims_none(study):
    tester = skda.MultiTaxonTester(variable=["group", "age"], correction=None).fit(study)
    for printed in (describe_run(tester.results_), str(tester.summary())):
        assert "uncorrected" in printed
        assert not re.search(r"\bcorrected|qvalue|q =|false discovery", printed)
