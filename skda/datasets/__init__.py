"""Seeded simulators: realistic studies with a known answer, and the designs of the three papers."""

from skda.datasets._fql import make_fql_simulation
from skda.datasets._studies import make_case_control_study, make_demo_study
from skda.datasets._tobit import make_tobit_simulation
from skda.datasets._zinql import make_zinql_simulation1, make_zinql_simulation2

__all__ = [
    "make_case_control_study",
    "make_demo_study",
    "make_fql_simulation",
    "make_tobit_simulation",
    "make_zinql_simulation1",
    "make_zinql_simulation2",
]
