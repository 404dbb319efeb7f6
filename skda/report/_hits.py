"""The report's table of hits: a row for each taxon and test."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skda._methods.columns import level_column, levels_in
from skda._results.names import short_names
from skda.pl._families import Family, Results
from skda.pl._style import BOUND_SIGNS

_FEWEST_ROWS, _MOST_ROWS = 20, 2000
#: A longer ID, such as a lineage or a sequence, is left to the tooltip.
_LONGEST_ID = 40


class Cell(NamedTuple):
    """`value` is what the column is sorted by, and None where it is not known."""

    value: float | str | None
    text: str
    note: str = ""


class Row(NamedTuple):
    taxon: str
    variable: str
    direction: str
    significant: bool
    cells: dict[str, Cell]


class Hits(NamedTuple):
    """`columns` says for each heading whether it holds numbers."""

    columns: dict[str, bool]
    rows: list[Row]
    n_left_out: int


def tabulate_hits(results: Results, flags: Mapping[Family, str]) -> Hits:
    """The significant results, topped up with the nearest others. `flags` go beside a family's verdicts."""
    chosen, n_left_out = _choose(results)
    rows = {}
    for k, members in chosen.groupby("family"):
        family, taxa = results.families[k], pd.Index(members["taxon"])
        names = short_names(results.annotations.reindex(taxa), cut=str)
        records = family.table.loc[taxa].to_dict("records")
        for place, taxon, name, record in zip(members.index, map(str, taxa), names, records, strict=True):
            cells = _labels(results, family, taxon, name) | _cells(
                family, record, flags.get(family, ""), len(results.families) > 1
            )
            rows[place] = Row(
                taxon, family.variable, _text(record, "direction").text, record["significant"], cells
            )
    ordered = [rows[place] for place in chosen.index]
    columns = {}
    for heading in ordered[0].cells if ordered else ():
        if values := [row.cells[heading].value for row in ordered if row.cells[heading].value is not None]:
            columns[heading] = not isinstance(values[0], str)
    return Hits(columns, ordered, n_left_out)


def _choose(results: Results) -> tuple[pd.DataFrame, int]:
    """Families take turns, so that a long list of one's hits hides none of another's."""
    parts = []
    for k, family in enumerate(results.families):
        taxa = family.ranked
        # Effects, where they rank the taxa, sort after every p-value.
        key = (
            family.numbers("pvalue") if family.can_discover else 1 + 1 / (1 + family.numbers("effect").abs())
        )
        other = ~family.significant[taxa].to_numpy()
        turn = np.where(other, 0, np.arange(len(taxa)))
        parts.append(
            pd.DataFrame(
                {"taxon": taxa, "family": k, "other": other, "turn": turn, "key": key[taxa].to_numpy()}
            )
        )
    table = pd.concat(parts, ignore_index=True)
    n_hits = int((~table["other"]).sum())
    size = min(max(n_hits, _FEWEST_ROWS), _MOST_ROWS)
    chosen = table.sort_values(["other", "turn", "key"]).head(size)
    return chosen.sort_values(["other", "key"]), max(0, n_hits - size)


def _labels(results: Results, family: Family, taxon: str, name: str) -> dict[str, Cell]:
    notes = [family.rank, taxon if taxon not in name and len(taxon) <= _LONGEST_ID else ""]
    cells = {"Taxon": Cell(name, name, ", ".join(filter(None, notes)))}
    if len(results.families) > 1:
        variable = family.variable if len(results.variables) > 1 and family.title != family.words else ""
        cells["Test"] = Cell(family.title, family.words, variable)
    return cells


def _cells(family: Family, record: dict[str, Any], flag: str, one_of_several: bool) -> dict[str, Cell]:
    over_run = _number(record, "qvalue_all").text if one_of_several else ""
    verdict = "yes" if record["significant"] else "no"
    return {
        "Significant": Cell(verdict, verdict, flag),
        "Direction": _text(record, "direction"),
        "p-value": _number(record, "pvalue"),
        "q-value": _number(record, "qvalue")._replace(note=over_run),
        "Effect": _effect(record, ""),
        "Presence effect": _effect(record, "presence_"),
        "Prevalence": _prevalence(family, record),
        "I²": _number(record, "i2", ".0%"),
        "Worst p": _number(record, "worst_leave_one_out_pvalue"),
        "Driver": _text(record, "driver"),
    }


def _text(record: dict[str, Any], column: str) -> Cell:
    value = record.get(column)
    return Cell(value, value) if isinstance(value, str) and value else Cell(None, "")


def _number(record: dict[str, Any], column: str, style: str = ".2g") -> Cell:
    if pd.isna(value := record.get(column, np.nan)):
        return Cell(None, "")
    return Cell(float(value), f"{value:{style}}".replace("inf", "∞"))


def _effect(record: dict[str, Any], prefix: str) -> Cell:
    effect, low, high = (_number(record, prefix + name, ".3g") for name in ("effect", "ci_low", "ci_high"))
    sign = BOUND_SIGNS.get(record.get(f"{prefix}effect_status", ""), "")
    interval = f"{low.text or '…'} to {high.text or '…'}" if low.text or high.text else ""
    return Cell(effect.value, f"{sign} {effect.text}".strip(), interval)


def _prevalence(family: Family, record: dict[str, Any]) -> Cell:
    """With that of each side of a contrast, or of each group where there are two."""
    groups = {
        name: _number(record, level_column("prevalence", name), ".0%").text
        for name in levels_in("prevalence", record)
    }
    groups = {name: text for name, text in groups.items() if text}
    if family.level in groups and family.reference in groups:
        note = f"{groups[family.level]} v {groups[family.reference]}"
    else:
        note = ", ".join(f"{name}: {text}" for name, text in groups.items()) if len(groups) == 2 else ""
    return _number(record, "prevalence", ".0%")._replace(note=note)
