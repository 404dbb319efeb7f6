"""The default reference is a level that can be tested."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import DesignWarning, MultiTaxonTester


@pytest.mark.parametrize(("mocks", "subject"), [(1, None), (2, "pot")])
def test_a_lone_control_is_not_the_reference(mocks, subject, simulate):
    source = ["Mock"] * mocks + ["Peat"] * 12 + ["Straw"] * 12
    pot = [0] * mocks + [1 + k // 2 for k in range(24)]
    frame = pd.DataFrame({"source": source, "pot": pot}).rename(lambda k: f"s{k}")
    table = simulate(frame)
    with pytest.warns(DesignWarning, match="'Mock' of 'source' has only one subject"):
        chosen, named = (
            MultiTaxonTester(variable="source", subject=subject, reference=reference).fit(
                table, metadata=frame
            )
            for reference in (None, "Peat")
        )
    assert_allclose(chosen.test(level="Straw")["pvalue"], named.test(level="Straw")["pvalue"])
    decision = chosen.decisions().set_index("topic").loc["reference"]
    assert decision["choice"] == "Peat"
    assert "Mock cannot be tested" in decision["reason"]
    assert "Straw" in decision["override"]
