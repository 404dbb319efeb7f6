"""A scan's parameters, checked as those of a table's tester."""

from typing import Any

from pandas.api.types import is_list_like

from skda._messages import listed
from skda._methods.omnibus.estimator import OmnibusTester
from skda._methods.omnibus.method import COMPONENTS
from skda._methods.parameters import check_number, check_weights
from skda._multi.plan import settled
from skda._multi.tester import MultiTaxonTester
from skda._scan.pairs import WITHOUT_ALL
from skda._scan.study import PLACEHOLDER
from skda._spelling import option


def check_settings(parameters: dict[str, Any]) -> Any:
    """A table's tester that reads the study as the scan must, with `max_pvalue` added."""
    limit = parameters.pop("max_pvalue")
    tester = MultiTaxonTester(variable=PLACEHOLDER, **parameters)
    tester._check_parameters()
    settings = settled(tester)
    settings.max_pvalue = limit
    if type(settings.estimator) is not OmnibusTester:
        raise ValueError(
            f"A scan has only the omnibus test, so `estimator` cannot be {settings.estimator!r}."
        )
    check_weights(settings.estimator.weights, COMPONENTS)
    if settings.normalization == "reference":
        raise ValueError(
            f"{option('normalization', 'reference')} chooses its taxa for one variable, so a scan cannot "
            "use it. Test the variables that the scan finds."
        )
    if is_list_like(settings.rank) and len(settings.rank) > 1:
        raise ValueError(
            f"A scan tests one rank at a time, but {option('rank')} names {listed(settings.rank)}."
        )
    if limit is not None:
        check_number("max_pvalue", limit, lambda v: 0 < v <= 1, "above 0 and at most 1")
        if settings.correction not in WITHOUT_ALL:
            raise ValueError(
                f"{option('correction', settings.correction)} needs every p-value, so it cannot go with "
                f"{option('max_pvalue')}. Use 'fdr_bh' or 'bonferroni'."
            )
    return settings
