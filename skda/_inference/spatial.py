"""The test for a spatial survey. See docs/methods/space.md.

The variable is resampled as if the clusters were independent, and the z-score is then deflated for spatial
autocorrelation. It is the test of a time series, with Moran's eigenvectors in the place of cosines.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.spatial.distance import pdist, squareform

from skda._arrays import Floats
from skda._design.basis import TOLERANCE, orthonormal
from skda._design.clusters import WORKING_CORRELATION, axes_that_matter
from skda._design.dependence import common_ranks
from skda._design.design import Design
from skda._design.model.facts import NullFacts
from skda._design.taxa import Taxa, no_taxon_covariates
from skda._inference.drift import Drift
from skda._inference.null_model import NullModel, Scores, ZScores
from skda._inference.regressor import Regressor

#: A score's spatial part has the kernel's range or one of so many shorter ones, a smoothness,
#: and a share of the variance.
_RANGES = 5
_SMOOTHNESS = (1, 2)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
#: The community test of changes within subjects flips the signs of so many regions.
_REGIONS = 10


class MoranEigenvectors:
    """Orthonormal patterns over `points` (axes × places), from the broadest to the finest.

    They span all that the orthonormal `covariates` leave.
    """

    def __init__(self, points: Floats, covariates: Floats) -> None:
        self.eigenvalues, self.vectors = _decompose(points.tobytes(), covariates.tobytes(), points.shape[1])

    def of(self, values: Floats) -> Floats:
        return values @ self.vectors

    def spectra(self) -> Floats:
        """White noise, alone or with a field whose spectrum falls at once, or from some pattern on."""
        eigenvalues = self.eigenvalues
        white = np.ones(len(eigenvalues))
        n_spatial = np.count_nonzero(eigenvalues > TOLERANCE)
        if not n_spatial:
            return white[None]
        bends = eigenvalues[np.geomspace(1, n_spatial, _RANGES).round().astype(int) - 1]
        shapes = [eigenvalues, *(eigenvalues / (eigenvalues + bend) for bend in bends)]
        fields = [shape**power for shape in shapes for power in _SMOOTHNESS]
        mixed = [1 - share + share * field / field.mean() for field in fields for share in _SHARES]
        return np.array([white, *mixed])

    def randomise(self, x: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Moran spectral randomisation: `x` with random signs for its patterns, a row for each draw.

        Patterns of equal eigenvalue, as on a grid or at repeated locations, are known only up to a rotation.
        So they share one random direction, which for a single pattern is a sign.
        """
        starts = np.flatnonzero(np.diff(self.eigenvalues, prepend=np.inf) < -TOLERANCE)
        sizes = np.diff(starts, append=len(self.eigenvalues))
        noise = self.of(rng.normal(size=(count, len(x))))
        scale = np.sqrt(np.add.reduceat(self.of(x) ** 2, starts) / np.add.reduceat(noise**2, starts, axis=1))
        return (noise * scale.repeat(sizes, axis=1)) @ self.vectors.T


@lru_cache(maxsize=2)
def _decompose(points: bytes, covariates: bytes, n: int) -> tuple[Floats, Floats]:
    """The contrasts and variables of a run mostly share their samples and covariates, and so this work."""
    distances = pdist(np.frombuffer(points).reshape(-1, n).T)
    apart = distances[distances > 1e-9 * distances.max(initial=0)]
    kernel = np.exp(-squareform(distances) / (np.median(apart) if len(apart) else 1.0))
    rows = np.frombuffer(covariates).reshape(-1, n)
    kernel -= rows.T @ (rows @ kernel)
    kernel -= (kernel @ rows.T) @ rows
    kernel -= rows.T @ rows  # which gives the covariates the smallest eigenvalue, -1
    eigenvalues, vectors = np.linalg.eigh(kernel)
    kept = np.arange(len(rows), n)[::-1]
    return np.maximum(eigenvalues[kept], 0), vectors[:, kept]


class SpatialRegressor(Regressor):
    """A regressor whose standard errors allow for spatial autocorrelation.

    Each cluster has one value of a score: its mean or, if the variable changes within clusters, its part
    along the variable. Clusters in which that is 0 are left out.
    """

    def __init__(self, design: Design, basis: Floats) -> None:
        super().__init__(design, basis)
        assert design.points is not None
        clusters = self.clusters
        if design.within:
            h = self.multiplier(None, no_taxon_covariates(self.x[None])).values[0]
            size = np.sqrt(clusters.totals(h**2))
            self.used = size > TOLERANCE
            self._direction = h / np.maximum(size, TOLERANCE).repeat(clusters.visits)
            self.of_clusters = size[self.used]
            covariates = axes_that_matter(self._by_cluster(basis[1:]), len(h))[: self.used.sum() // 2]
        else:
            self.used = np.ones(clusters.count, bool)
            self._direction = 1 / clusters.visits.repeat(clusters.visits)
            self.of_clusters = clusters.first(design.x)
            covariates = clusters.basis(basis)
        self.points = clusters.means(design.points)[:, self.used]
        self.patterns = MoranEigenvectors(self.points, orthonormal(covariates))
        x = self.patterns.vectors @ self.patterns.of(self.of_clusters)
        no_covariates = np.empty((0, len(x)))
        self.drift = Drift(self.patterns, no_covariates, x, self._by_cluster(common_ranks(design)))

    def _by_cluster(self, values: Floats) -> Floats:
        return self.clusters.totals(values * self._direction)[:, self.used]

    def autocorrelation_factor(self, scores: Floats) -> Floats:
        return np.sqrt(self.drift.inflation(self._by_cluster(scores)))

    def deflate(self, result: ZScores, scores: Scores) -> ZScores:
        values = self._by_cluster(scores.values.reshape(-1, len(self.x)))
        return replace(result, z=self.drift.deflate(result.z.ravel(), values).reshape(result.z.shape))


class Spatial(NullModel):
    """`independent` is the null model that the design would have without its coordinates."""

    regressor: SpatialRegressor

    def __init__(self, independent: NullModel) -> None:
        super().__init__(independent.design, independent.basis)
        self.independent = independent
        self.kind = independent.kind
        self.log_permutations = independent.log_permutations
        self.is_permutation = independent.is_permutation
        self.regressor = SpatialRegressor(self.design, self.basis)

    def facts(self) -> NullFacts:
        return self.independent.facts()

    def calibrate(self, scores: Scores, taxon_covariates: Floats, covariance: bool) -> ZScores:
        result = self.independent.calibrate(scores, taxon_covariates, covariance)
        return self.regressor.deflate(result, scores)

    def test(self, scores: Scores, taxa: Taxa, covariance: bool = False) -> ZScores:
        return self.regressor.deflate(self.independent.test(scores, taxa, covariance), scores)

    def _draw_multipliers(self, rng: np.random.Generator, count: int) -> Floats:
        if self.design.within:
            return self._flip_regions(rng, count)
        patterns = self.regressor.patterns
        x = self.regressor.of_clusters
        drawn = np.vstack([patterns.vectors @ patterns.of(x), patterns.randomise(x, rng, count)])
        visits = self.clusters.visits
        return (drawn / (1 + WORKING_CORRELATION * (visits - 1))).repeat(visits, axis=1)

    def _flip_regions(self, rng: np.random.Generator, count: int) -> Floats:
        """A change that all subjects share is a single pattern, which has only two signs to draw."""
        regressor = self.regressor
        observed = regressor.multiplier(None, no_taxon_covariates(regressor.x[None])).values
        regions = np.zeros(self.clusters.count, np.int64)
        if regressor.used.sum() > 1:
            tree = ward(pdist(regressor.points.T))
            regions[regressor.used] = cut_tree(tree, min(_REGIONS, len(tree) + 1))[:, 0]
        signs = rng.choice([-1.0, 1.0], (count, _REGIONS))[:, regions]
        return np.vstack([observed, observed * signs.repeat(self.clusters.visits, axis=1)])
