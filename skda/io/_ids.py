"""Pairing a table's sample IDs with the metadata's."""

import re
from collections.abc import Collection

import pandas as pd

from skda._messages import listed
from skda._spelling import option
from skda.io._names import SAMPLE_HEADER

_BOUNDARY = re.compile(r"[\W_]")
_NOT_IN_R = re.compile(r"[^\w.]")
_STARTS_R_NAME = re.compile(r"[^\W\d_]|\.(?!\d)")
_IDS_COMPARED = 2000


def _stems(name: str) -> list[str]:
    return [name[: boundary.start()] for boundary in _BOUNDARY.finditer(name, 1)]


def r_name(name: str) -> str:
    """The name that R gives a column with this header: `X1` for `1`, and `S.1` for `S-1`."""
    return _NOT_IN_R.sub(".", name if _STARTS_R_NAME.match(name) else f"X{name}")


def renamed_by_r(names: Collection[str], ids: Collection[str]) -> dict[str, str]:
    """Pair each name with the one ID that R would turn into it, or that R would turn it into."""
    known = set(ids)
    spare = known.difference(names)
    originals: dict[str, list[str]] = {}
    for name in spare:
        originals.setdefault(r_name(name), []).append(name)
    may_be_renamed = any(name.startswith("X") or "." in name for name in spare)
    pairs = {}
    for name in names if may_be_renamed else filter(originals.__contains__, names):
        if name in known:
            continue
        if len(originals.get(name, ())) == 1:
            pairs[name] = originals[name][0]
        elif r_name(name) in spare:
            pairs[name] = r_name(name)
    return pairs


def partners(samples: Collection[str], ids: Collection[str]) -> dict[str, str]:
    """Each sample's metadata ID: the same, or the only one that differs by R's renaming, case or a suffix.

    A suffix starts at a sign or a space, so `S1_L001` extends `S1` and `S10` does not. Two samples may get
    the same ID.
    """
    known = set(ids)
    pairs = {name: name for name in samples if name in known}
    if len(pairs) == len(samples):
        return pairs
    pairs |= renamed_by_r(samples, known)
    if not (spare := known.difference(pairs.values())):
        return pairs
    longer: dict[str, set[str]] = {}
    folded: dict[str, set[str]] = {}
    for name in spare:
        folded.setdefault(name.casefold(), set()).add(name)
        for stem in _stems(name):
            longer.setdefault(stem, set()).add(name)
    choices = {}
    for name in samples:
        found = folded.get(name.casefold()) or spare.intersection(_stems(name)).union(longer.get(name, ()))
        if found and name not in pairs:
            choices[name] = found
    taken = {min(found) for found in choices.values() if len(found) == 1}
    for name, found in choices.items():
        available = found if len(found) == 1 else found - taken
        if len(available) == 1:
            pairs[name] = min(available)
    return pairs


def find_id_column(cells: pd.DataFrame, axes: list[pd.Index]) -> int:
    """The position of the column that lists most of a table's rows or columns.

    Any numbers can match numbered samples, so a column that is named for IDs, or is the first, is preferred.
    """

    def match_rate(j: int) -> float:
        """The proportion of the table's row or column names that column `j` matches, whichever is larger."""
        ids = set(cells.iloc[:, j])
        tops = [axis[:_IDS_COMPARED] for axis in axes]
        if any(len(top) == len(ids.intersection(top)) for top in tops):
            return 1.0
        return max(len(set(partners(top, ids).values())) / len(top) for top in tops)

    named = [j for j, name in enumerate(cells.columns) if SAMPLE_HEADER.fullmatch(name)]
    usual = {j: match_rate(j) for j in dict.fromkeys([*named, 0])}
    best = max(usual, key=usual.__getitem__)
    values = cells.iloc[:, best]
    if not values[values != ""].is_unique:
        usual[best] /= 2  # such as subjects, which their samples' names extend
    if usual[best] > 0.5:
        return best
    rates = [match_rate(j) for j in range(cells.shape[1])]
    highest = max(rates)
    if highest < 2 * usual[best] or highest == rates[best]:
        return best
    fitting = cells.iloc[:, [rate == highest for rate in rates]]
    exact = fitting.loc[:, fitting.isin([*axes[0], *axes[1]]).any().to_numpy()]
    if len(exact.T.drop_duplicates()) > 1:
        raise ValueError(
            f"Each of {listed(exact)} could hold the IDs. Choose one with {option('id_column')}."
        )
    return list(cells.columns).index((fitting if exact.empty else exact).columns[0])


def explain_mismatch(missing: pd.Index, samples: pd.Index, taxa: pd.Index, ids: pd.Index) -> str:
    """Name the samples without metadata, and the likeliest cause."""
    found = f"It has no row for {len(missing)} of the table's {len(samples)} samples: {listed(missing)}."
    spare = {_loosely(name): name for name in ids.difference(samples)}
    for name in missing:
        if _loosely(name) in spare:
            return (
                f"{found} IDs are compared as text, and the table's {name!r} is not the metadata's "
                f"{spare[_loosely(name)]!r}. Spell them alike."
            )
    if len(missing) < len(samples):
        return f"{found} Add their rows, or leave them out with {option('drop_unmatched', True)}."
    if taxa.isin(ids).any():
        return (
            f"{found} Its IDs match the taxa, so the table is transposed. "
            f"Set {option('orientation')} the other way."
        )
    return (
        f"{found} Its IDs are {listed(ids, 3)}. "
        f"Check that the files belong together, or set {option('id_column')}."
    )


def _loosely(name: str) -> str:
    """Undo what R and spreadsheets do to IDs: a leading X, changed punctuation, lost zeros, an added .0."""
    bare = re.sub(r"^x(?=\d)|\.0$", "", name.casefold())
    return re.sub(r"[\W_]", "", re.sub(r"(?<!\d)0+(?=\d)", "", bare))
