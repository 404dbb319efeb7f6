"""Spatial surveys."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import skda
from skda import MultiTaxonTester, ScanTester
from skda._design.basis import normalize
from skda._inference.drift import Drift
from skda._inference.spatial import MoranEigenvectors
from skda._inputs.metadata.coordinates import as_points

AXES = ["east", "north"]


def survey(seed=0, n=120, taxa=60):
    """The taxa and `ph` are smooth fields, and only t0 depends on `ph`."""
    rng = np.random.default_rng(seed)
    places = rng.random((n, 2))
    factor = np.linalg.cholesky(np.exp(-cdist(places, places) / 0.3))
    ph, *fields = (factor @ rng.normal(size=(n, taxa + 1))).T
    logs = np.array(fields).T + rng.normal(0, 0.5, (n, taxa))
    logs[:, 0] = 1.5 * ph + rng.normal(0, 0.5, n)
    table = pd.DataFrame(rng.poisson(10 * np.exp(logs))).add_prefix("t")
    metadata = pd.DataFrame({"ph": ph, "east": places[:, 0], "north": places[:, 1]})
    return table.assign(rest=100_000 - table.sum(axis=1)), metadata


def fit(table, metadata, estimator=None, **options):
    options = {"variable": "ph", "coordinates": AXES} | options
    return MultiTaxonTester(estimator, **options).fit(table, metadata=metadata)


@pytest.mark.parametrize(
    "estimator", [None, skda.ZINQLTester(), skda.FlexibleQuasiLikelihood(), skda.JointMixtureTobit()]
)
def test_only_the_taxon_that_follows_the_variable_is_found(estimator):
    found = fit(*survey(), estimator).test().drop("rest")
    ignored = fit(*survey(), estimator, coordinates=None, subject=False).test().drop("rest")
    assert ignored["significant"].sum() > 5
    assert found.index[found["significant"]].tolist() == ["t0"]
    assert (found["se"] / ignored["se"]).median() > 1.5


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("reach", [1e-6, 0.05, 0.3])
def test_correlations_of_gaussian_fields_are_significant_one_time_in_twenty(axes, reach):
    rng, n = np.random.default_rng(0), 200
    places = rng.random((n, axes))
    centre = np.eye(n) - 1 / n
    covariance = centre @ np.exp(-cdist(places, places) / reach) @ centre
    fields = normalize(rng.multivariate_normal(np.zeros(n), covariance, 1020))
    variables, scores = fields[:20], fields[20:].reshape(20, 50, n)
    patterns = MoranEigenvectors(places.T, np.full((1, n), n**-0.5))
    z = [
        Drift(patterns, np.empty((0, n)), x, own).deflate(own @ x * (n - 1) ** 0.5, own)
        for x, own in zip(variables, scores, strict=True)
    ]
    assert np.mean(np.abs(z) > 1.96) == pytest.approx(0.05, abs=0.021)  # three standard errors


def test_randomised_maps_keep_morans_i_on_a_grid_with_repeats():
    rng = np.random.default_rng(0)
    places = np.indices((5, 5)).reshape(2, -1).repeat(2, axis=1) * 1.0
    x = places[0] + rng.normal(size=50)
    x -= x.mean()
    drawn = MoranEigenvectors(places, np.full((1, 50), 50**-0.5)).randomise(x, rng, 20)
    distances = cdist(places.T, places.T)
    weights = np.exp(-distances / np.median(distances[distances > 0]))
    assert_allclose(np.einsum("ki,ij,kj->k", drawn, weights, drawn), x @ weights @ x)
    assert_allclose((drawn**2).sum(axis=1), x @ x)


@pytest.mark.parametrize(
    ("latitude", "longitude"), [([0, 0], [179.5, -179.5]), ([89.5, 89.5], [10, 190]), ([45, 46], [7, 7])]
)
@pytest.mark.parametrize(
    "names", [("lat", "lon"), ("decimalLatitude", "decimalLongitude"), ("LAT_DD", "LONG_DD")]
)
def test_a_degree_is_111_km_across_the_date_line_and_the_pole(latitude, longitude, names):
    points = as_points(pd.DataFrame({names[1]: longitude, names[0]: latitude}))
    assert np.linalg.norm(np.diff(points)) == pytest.approx(111_195, rel=1e-3)


def test_units_and_the_map_projection_do_not_matter():
    table, metadata = survey()
    expected = fit(table, metadata).pvalues_
    metadata = metadata.assign(
        lat=metadata["north"] / 100,
        lon=(metadata["east"] / 100 + 359.995) % 360 - 180,
        x=5e5 + 30 * metadata["north"],
        y=-30 * metadata["east"],
    ).drop(columns=AXES)
    assert_allclose(fit(table, metadata, coordinates=["lat", "lon"]).pvalues_, expected, rtol=1e-3)
    assert_allclose(fit(table, metadata, coordinates=["x", "y"]).pvalues_, expected, rtol=1e-6)


def test_a_sample_without_coordinates_is_dropped():
    table, metadata = survey()
    with pytest.warns(skda.DesignWarning, match="north"):
        tester = fit(table, metadata.assign(north=metadata["north"].mask(metadata.index < 2)))
    assert tester.design_.n_samples == 118
    assert "spatial autocorrelation in east and north" in tester.design_.inference


def test_a_scan_has_the_p_values_of_a_single_fit():
    table, metadata = survey()
    scan = ScanTester(coordinates=AXES).fit(table, metadata[["ph"]], metadata=metadata[AXES])
    assert_allclose(scan.pvalues_.loc["ph"], fit(table, metadata).pvalues_, rtol=1e-6)


def test_the_check_of_calibration_keeps_the_variable_smooth(monkeypatch):
    """So it would show a test that ignored space."""
    table, metadata = survey()
    tester = MultiTaxonTester(variable="ph", coordinates=AXES)
    report = skda.check_calibration(tester, table, metadata=metadata, n_permutations=6)
    assert not report.inflated
    monkeypatch.setattr("skda._inference.choose.Spatial", lambda null: null)
    report = skda.check_calibration(tester, table, metadata=metadata, n_permutations=6)
    assert report.rates.loc[0.05, "ratio"] > 4
    assert "community test had p <= 0.05 in 6 of 6. That is too often" in str(report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": skda.ZINQLTester(inference="published")}, "needs calibrated inference"),
        ({"time": "day"}, "time series"),
        ({"coordinates": "site"}, "columns of numbers"),
        ({"coordinates": "height"}, "the same"),
        ({"coordinates": ["lat", "lon"]}, "swapped"),
        ({"coordinates": [*AXES, "day", "height"]}, "one to three columns"),
    ],
)
def test_refusals(options, message):
    table, metadata = survey()
    metadata = metadata.assign(day=np.arange(120), site=["a", "b"] * 60, height=1.0, lat=120.0, lon=30.0)
    with pytest.raises(ValueError, match=message):
        fit(table, metadata, **options)


def test_a_survey_past_the_limit_is_refused():
    rng = np.random.default_rng(0)
    metadata = pd.DataFrame(rng.random((3001, 3)), columns=["ph", *AXES])
    with pytest.raises(ValueError, match="at most 3,000 samples"):
        fit(rng.poisson(5, (3001, 5)), metadata)
