"""Kraken's reports, which have no header and show each clade's place in the tree by indenting its name."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pandas as pd
from anndata import AnnData

from skda._inputs.metadata.numbers import is_number
from skda.io._features import FeatureTable
from skda.io._files import ReadError
from skda.io._rows import Page

_RANK_CODE = re.compile(r"[URDKPCOFGS]\d*|-")
_DOMAINS = ("Bacteria", "Archaea", "Eukaryota", "Viruses")


def _is_report_row(cells: list[str]) -> bool:
    """The percentage, the clade's reads, its own reads, two counts of minimizers or none, rank, ID, name."""
    return (
        len(cells) in (6, 8)
        and cells[1].strip().isdecimal()
        and bool(_RANK_CODE.fullmatch(cells[-3].strip()))
    )


def _without_padding(cells: Iterable[str]) -> list[str]:
    return list(filter(str.strip, cells))


def is_kraken_report(page: Page) -> bool:
    """A report starts with the unclassified reads, or else with the root."""
    rows = (_without_padding(row.cells) for row in (islice(page.rows(), 10) if page.separator else ()))
    return any(
        len(cells) > 4
        and is_number(cells[0].strip())
        and cells[-1] in ("root", "unclassified")
        and _RANK_CODE.fullmatch(cells[-3])
        for cells in rows
    )


def kraken_table(page: Page, sample: str) -> FeatureTable:
    """Each clade's reads under its lineage, as MetaPhlAn lists them. Clades between the ranks are skipped."""
    reads: Counter[str] = Counter()
    ancestors: list[tuple[int, str]] = []  # The indent and the level of each, from the top.
    for row in page.rows(indented=True):
        line = row.line
        cells = _without_padding(row.cells)
        if not _is_report_row(cells):
            if row.is_comment:
                continue
            raise ReadError(f"Line {line} is no row of a Kraken report. Use the report as Kraken wrote it.")
        code = cells[-3].strip()
        name = " ".join(re.sub("[;|]", " ", cells[-1]).split())
        indent = len(cells[-1]) - len(cells[-1].lstrip())
        if not indent and code not in ("U", "R", "-", "R1", "D"):
            raise ReadError(
                f"Line {line} has lost the indent that shows its lineage. Use the report as Kraken wrote it."
            )
        if name in _DOMAINS and code.startswith("R"):  # as in databases since 2025
            code = "D"
        while ancestors and ancestors[-1][0] >= indent:
            ancestors.pop()
        if code == "U":
            reads[name] += int(cells[1])
        elif code in tuple("DKPCOFGS"):
            ancestors.append((indent, f"{code.lower()}__{name}"))
            reads["|".join(level for _, level in ancestors)] += int(cells[1])
    if not reads:
        raise ReadError("This Kraken report has no clade at any rank.")
    values = np.array([list(reads.values())], dtype=float).T
    data = AnnData(values, pd.DataFrame(index=list(reads)), pd.DataFrame(index=[sample]))
    return FeatureTable(data, "kraken", "samples_as_columns")
