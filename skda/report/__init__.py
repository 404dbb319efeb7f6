"""A fitted tester as tables for spreadsheets and as one page of HTML."""

from skda.report._page import to_html
from skda.report._table import to_associations_tsv, to_tsv

__all__ = ["to_associations_tsv", "to_html", "to_tsv"]
