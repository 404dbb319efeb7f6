"""The p-values of a scan as they come in, and their correction over all pairs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.extensions import take

from skda._arrays import Floats, Ints
from skda._multi.correction import PLAIN, correct

#: The corrections that can be made without keeping every p-value.
WITHOUT_ALL = (PLAIN, "bonferroni", None)
#: P-values that are not kept are counted in bins whose edges differ by one part in 2 ** 14.
_IGNORED_BITS = 52 - 14
_STEP = 2**20


@dataclass(frozen=True)
class KeptPairs:
    """The pairs that were kept. A pair's place is its position in the flattened variables × taxa."""

    #: Rising, or None if all pairs were kept. Those that were not tested then hold NaN.
    places: Ints | None
    zscores: Floats
    pvalues: Floats
    qvalues: Floats
    n_tested: int
    #: Whether any pair that was not kept is significant.
    lost_hits: bool = False

    def places_of(self, positions: Ints) -> Ints:
        return positions if self.places is None else self.places[positions]

    def smallest(self, limit: float, of: Floats) -> Ints:
        """The places of the pairs whose values in `of` are at most `limit`, the smallest p-value first."""
        positions = np.flatnonzero(of <= limit)
        return self.places_of(positions[np.argsort(self.pvalues[positions], kind="stable")])

    def top(self, count: int) -> Ints:
        """The places of the `count` smallest p-values. Only those are sorted."""
        last = min(count, len(self.pvalues)) - 1
        if last < 0:
            return np.empty(0, np.int64)
        limit = np.nan_to_num(np.partition(self.pvalues, last)[last], nan=1.0)
        return self.smallest(limit, self.pvalues)[:count]

    def as_matrix(self, values: Floats, variables: pd.Index, taxa: pd.Index) -> pd.DataFrame:
        """A value per kept pair, as variables × taxa. A variable without a kept pair has no row."""
        if self.places is None:
            return pd.DataFrame(values.reshape(len(variables), len(taxa)), variables, taxa, copy=False)
        of_variables, of_taxa = np.divmod(self.places, len(taxa))
        kept, rows = np.unique(of_variables, return_inverse=True)
        matrix = np.full((len(kept), len(taxa)), np.nan)
        matrix[rows, of_taxa] = values
        return pd.DataFrame(matrix, variables[kept], taxa, copy=False)

    def as_rows(self, places: Ints, variables: pd.Index, taxa: pd.Index) -> pd.DataFrame:
        """A row for each of `places`, with NaN for a pair that was not kept."""
        of_variables, of_taxa = np.divmod(places, len(taxa))
        rows = pd.DataFrame({"variable": variables[of_variables], "taxon": taxa[of_taxa]})
        positions = places
        if self.places is not None:
            positions = np.searchsorted(self.places, places)
            positions[np.append(self.places, -1)[positions] != places] = -1
        for name, values in {"zscore": self.zscores, "pvalue": self.pvalues, "qvalue": self.qvalues}.items():
            rows[name] = take(values, positions, allow_fill=True)
        return rows


def benjamini_hochberg(pvalues: Floats, n_tested: int, most: float = 1.0) -> Floats:
    """The q-values of the smallest of `n_tested` p-values, where the others' smallest q-value is `most`.

    It takes little memory, since q is a step function of p with few steps. NaN stays NaN.
    """
    rising = np.sort(pvalues)[: np.count_nonzero(~np.isnan(pvalues))]
    # The p-values at which q rises, and q up to each of them, found from the largest p-value down.
    edges = [np.array([np.inf, np.nan])]
    levels = [np.array([most, np.nan])]
    for start in reversed(range(0, len(rising), _STEP)):
        part = rising[start : start + _STEP]
        ranks = np.arange(start + 1, start + len(part) + 1)
        ratios = np.append(part * n_tested / ranks, most)
        least = np.minimum.accumulate(ratios[::-1])[::-1]
        steps = np.flatnonzero(least[:-1] < least[1:])
        edges.append(part[steps])
        levels.append(least[steps])
        most = least[0]
    del rising
    all_edges = np.concatenate(edges[::-1])
    all_levels = np.concatenate(levels[::-1])
    qvalues = np.empty(len(pvalues))
    for start in range(0, len(pvalues), _STEP):
        qvalues[start : start + _STEP] = all_levels[all_edges.searchsorted(pvalues[start : start + _STEP])]
    return qvalues


class AllPairs:
    def __init__(self, n_variables: int, n_taxa: int) -> None:
        self.pvalues = np.full((n_variables, n_taxa), np.nan)
        self.zscores = np.full((n_variables, n_taxa), np.nan)

    def add(self, variables: Ints, taxa: Ints, pvalues: Floats, zscores: Floats) -> None:
        self.pvalues[np.ix_(variables, taxa)] = pvalues
        self.zscores[np.ix_(variables, taxa)] = zscores

    def corrected(self, correction: str | None, alpha: float, prevalence: Floats) -> KeptPairs:
        pvalues = self.pvalues.ravel()
        n_tested = int(np.count_nonzero(~np.isnan(pvalues)))
        if correction == PLAIN:
            qvalues = benjamini_hochberg(pvalues, n_tested)
        else:
            qvalues, _ = correct(pvalues, correction, alpha, np.tile(prevalence, len(self.pvalues)))
        return KeptPairs(None, self.zscores.ravel(), pvalues, qvalues, n_tested)


class SmallPairs:
    """Keeps the pairs with a p-value of at most `limit`, and of the others a fine histogram."""

    def __init__(self, n_taxa: int, limit: float) -> None:
        self.n_taxa = n_taxa
        self.limit = limit
        self.kept = [(np.empty(0, np.int64), np.empty(0), np.empty(0))]
        self.first_bin, last_bin = _bins(np.array([max(limit, 1e-20), 1.0]))
        self.counts = np.zeros(last_bin - self.first_bin + 1, np.int64)
        self.largest_in_bin = np.zeros(len(self.counts))

    def add(self, variables: Ints, taxa: Ints, pvalues: Floats, zscores: Floats) -> None:
        rows, columns = np.nonzero(pvalues <= self.limit)
        places = variables[rows] * self.n_taxa + taxa[columns]
        self.kept.append((places, zscores[rows, columns], pvalues[rows, columns]))
        others = pvalues[pvalues > self.limit]
        bins = np.maximum(_bins(others) - self.first_bin, 0)
        np.add.at(self.counts, bins, 1)
        np.maximum.at(self.largest_in_bin, bins, others)

    def corrected(self, correction: str | None, alpha: float, prevalence: Floats) -> KeptPairs:
        places, zscores, pvalues = map(np.concatenate, zip(*self.kept, strict=True))
        order = np.argsort(places)
        pvalues = pvalues[order]
        n_tested = len(pvalues) + int(self.counts.sum())
        largest = self.largest_in_bin[self.counts > 0]
        if correction == PLAIN:
            ranks = len(pvalues) + np.cumsum(self.counts[self.counts > 0])
            of_others = float((largest * n_tested / ranks).min(initial=1.0))
            qvalues = benjamini_hochberg(pvalues, n_tested, of_others)
        else:
            factor = 1 if correction is None else n_tested
            of_others = float(largest.min(initial=1.0) * factor)
            qvalues = np.minimum(pvalues * factor, 1.0)
        return KeptPairs(places[order], zscores[order], pvalues, qvalues, n_tested, of_others <= alpha)


def _bins(pvalues: Floats) -> Ints:
    return pvalues.view(np.int64) >> _IGNORED_BITS
