"""The intraclass correlation of the common taxa within groups of observations, and a test of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtr

from skda._arrays import Floats, Ints
from skda._design.basis import indicators, orthonormal, sum_of_squares, without_axes
from skda._design.candidates import CandidateTests
from skda._design.clusters import Clusters

_CLUSTERS_PER_CONTRAST = 3
_MOST_AFFECTED = 0.9


def totals(values: Floats, codes: Ints) -> Floats:
    """Each row's sum in each group."""
    if len(values) == 1:
        return np.asarray(np.bincount(codes, values[0]), float)[None]
    count = codes.max() + 1
    members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (count, len(codes)))
    return (members @ values.T).T


class Pairs:
    """The ordered pairs of observations in one of the `groups`, except those in one of the `clusters`."""

    def __init__(self, groups: Ints, clusters: Ints | None = None) -> None:
        self.groups = groups
        self.cells = None
        sizes = np.bincount(groups)
        self.per_group = sizes * (sizes - 1.0)
        if clusters is not None:
            _, self.cells, in_cell = np.unique(
                groups * len(clusters) + clusters, return_inverse=True, return_counts=True
            )
            self.per_group -= np.bincount(groups, in_cell[self.cells] - 1)
        self.count = float(self.per_group.sum())

    def in_cells(self, values: Floats) -> Floats:
        return values if self.cells is None else totals(values, self.cells)

    def products(self, values: Floats) -> Floats:
        """Each row's sum of products over the pairs."""
        return sum_of_squares(totals(values, self.groups)) - sum_of_squares(self.in_cells(values))

    def partners(self, values: Floats) -> Floats:
        """For each observation, the sum of the values that it is paired with."""
        unpaired = values if self.cells is None else totals(values, self.cells)[:, self.cells]
        return totals(values, self.groups)[:, self.groups] - unpaired


@dataclass(frozen=True)
class IntraclassCorrelation:
    """The taxa's mean correlation between paired observations."""

    correlation: float = 0.0
    #: The same in the median taxon, if that is less.
    of_most_taxa: float = 0.0
    #: The correlation over its SD among unrelated observations, and its one-sided p-value.
    z: float = 0.0
    pvalue: float = 1.0
    #: The number of contrasts between groups that it rests on.
    contrasts: float = 1.0
    #: The observations' variance, as a share of a sample's.
    variance: float = 1.0


class Observations:
    """Samples, or a value for each subject. Every row has a number per observation.

    `taxa` have variance 1 over samples. They are residualized on `fitted`: the covariates and the variable.
    """

    def __init__(self, taxa: Floats, fitted: Floats) -> None:
        self.fitted = orthonormal(fitted)
        self.df = taxa.shape[1] - len(self.fitted)
        taxa = without_axes(taxa, self.fitted)
        # With an observation's taxa side by side in memory, groups are summed several times as fast.
        self.taxa = np.asfortranarray(taxa[sum_of_squares(taxa) > 1e-9])

    def given(self, rows: Floats) -> "Observations":
        return Observations(self.taxa, np.vstack([self.fitted, rows])) if len(rows) else self

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """The variance of the mean product in a pair of observations, and its degrees of freedom."""
        scatter = self.taxa @ self.taxa.T
        scatter /= np.trace(scatter)
        second = (scatter**2).sum()
        third = (scatter @ scatter * scatter).sum()
        # Chance adds 1 / df to the square of each correlation between taxa.
        return max(second - 1 / self.df, 1 / len(scatter)), second**3 / third**2

    def icc(self, pairs: Pairs) -> IntraclassCorrelation:
        """By the method of moments, corrected for the degrees of freedom that the fit takes."""
        if self.df < 2 or not len(self.taxa):
            return IntraclassCorrelation()
        partners = pairs.partners(self.fitted)
        overlap = partners @ self.fitted.T
        by_chance = -np.trace(overlap) / self.df
        left = pairs.count - 2 * (partners**2).sum() + (overlap**2).sum()
        information = left - by_chance**2 * self.df
        groups = pairs.count**2 / (pairs.per_group @ pairs.per_group + 1e-300)
        contrasts = groups * information / (pairs.count + 1e-300)
        if contrasts < 0.25:
            return IntraclassCorrelation()

        def correlation(products: float) -> float:
            # The residuals' variance falls short of the observations' by what the fit took of the groups.
            shrunk = (products - by_chance) * self.df / information
            return shrunk / max(1 - shrunk * by_chance, 1e-3)

        sizes = sum_of_squares(self.taxa)
        products = pairs.products(self.taxa)
        total = sizes.sum()
        mean = products.sum() / total
        # A taxon's sum of squares between groups is a χ², whose median is under its mean.
        between_df = max(contrasts, 1.0)
        median = np.median(1 + products / sizes) / (1 - 2 / (9 * between_df)) ** 3 - 1

        noise, effective_taxa = self._noise
        # Observations of one cluster may be correlated, which makes the products of its totals vary more.
        in_cells = (
            1.0 if pairs.cells is None else max(sum_of_squares(pairs.in_cells(self.taxa)).sum() / total, 1.0)
        )
        z = (mean - by_chance) * self.df / (np.sqrt(2 * information * noise) * in_cells)
        chi_squared_df = effective_taxa * between_df
        chi_squared = max(chi_squared_df + z * np.sqrt(2 * chi_squared_df), 0.0)
        return IntraclassCorrelation(
            correlation=correlation(mean),
            of_most_taxa=correlation(min(median, mean)),
            z=z,
            pvalue=chdtrc(chi_squared_df, chi_squared),
            contrasts=contrasts,
            variance=total / (len(self.taxa) * self.df),
        )


class Changes(Observations):
    """Samples less the mean of their cluster. Groups are fitted to them as a factor."""

    def __init__(self, taxa: Floats, fitted: Floats, clusters: Clusters) -> None:
        super().__init__(taxa, clusters.centred(fitted))
        self.clusters = clusters
        self.df -= clusters.count

    def given(self, rows: Floats) -> "Changes":
        return Changes(self.taxa, np.vstack([self.fitted, rows]), self.clusters) if len(rows) else self

    def icc(self, pairs: Pairs) -> IntraclassCorrelation:
        """By the analysis of variance, in the tenth of the taxa that differ most between the groups.

        A batch moves a minority of the taxa a lot, and those give the false discoveries.
        """
        rows = without_axes(self.clusters.centred(indicators([pairs.groups])), self.fitted)
        axes = orthonormal(rows)
        # A contrast that rests on a subject or two, as a year of age does, would show their own drift.
        n_changing = np.count_nonzero(
            self.clusters.totals(self.clusters.centred(pairs.groups[None].astype(float)) ** 2) > 1e-9
        )
        if not len(self.taxa) or not 0 < len(axes) <= min(n_changing / _CLUSTERS_PER_CONTRAST, self.df - 2):
            return IntraclassCorrelation()
        explained = sum_of_squares(self.taxa @ axes.T)
        residual = (sum_of_squares(self.taxa) - explained) / (self.df - len(axes))
        variances = (explained - len(axes) * residual) / sum_of_squares(rows).sum()
        z = CandidateTests(np.asarray, self.fitted, self.df, None, self.taxa).for_all(rows).of_taxa[0]
        correlation = variances[variances >= np.quantile(variances, _MOST_AFFECTED)].mean()
        return IntraclassCorrelation(correlation, np.median(variances), z, ndtr(-z), len(axes))
