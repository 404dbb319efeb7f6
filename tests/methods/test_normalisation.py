"""Absolute change under a bloom, and depths that differ between groups."""

import numpy as np
import pandas as pd
import pytest

from skda import DesignWarning, MultiTaxonTester

N, TAXA, BLOOM = 120, 300, 20
STILL = np.arange(TAXA) >= BLOOM


@pytest.fixture(scope="module")
def bloom():
    """Some taxa grow fivefold and the rest hold still. Sequencing sees only their shares."""
    rng = np.random.default_rng(0)
    x = np.arange(N) % 2
    typical = np.where(STILL, rng.uniform(-2, 2, TAXA), 3)
    cells = np.exp(typical + rng.normal(size=(N, TAXA)) + rng.normal(0, 0.2, (N, 1)))
    cells[:, ~STILL] *= 5 ** x[:, None]
    amounts = np.column_stack([cells, np.full(N, 100)])
    reads = rng.multinomial(
        rng.lognormal(8.5, 0.3, N).astype(int), amounts / amounts.sum(axis=1, keepdims=True)
    )
    counts = pd.DataFrame(reads, columns=[*(f"t{j}" for j in range(TAXA)), "spike"])
    return counts, pd.DataFrame({"x": x, "cells": amounts.sum(axis=1)})


def analyse(bloom, **options):
    tester = MultiTaxonTester(variable="x", **options).fit(bloom[0], metadata=bloom[1])
    return tester, tester.test().iloc[:TAXA]


def test_in_relative_terms_the_others_fall(bloom):
    tester, found = analyse(bloom)
    assert found["significant"][STILL].mean() > 0.8
    assert "relative abundance" in str(tester.summary())


@pytest.mark.parametrize(
    "options", [{"normalization": "reference"}, {"spike_in": ["spike"]}, {"load": "cells"}]
)
def test_in_absolute_terms_only_the_bloom_changes(bloom, options):
    tester, found = analyse(bloom, **options)
    assert found["significant"][~STILL].all()
    assert found["effect"][~STILL].mean() == pytest.approx(np.log(5), abs=0.2)
    assert (found["pvalue"][STILL] < 0.05).mean() < 0.1
    assert (found["presence_pvalue"][STILL] < 0.05).mean() < 0.1
    is_absolute = options.get("normalization") != "reference"
    words = "tested was absolute abundance" if is_absolute else "relative to the typical taxon"
    assert words in " ".join(str(tester.summary()).split())


def test_the_reference_leaves_out_the_bloom(bloom):
    chosen = analyse(bloom, normalization="reference")[0].reference_taxa_
    assert len(chosen) > TAXA / 3
    assert not chosen.isin(bloom[0].columns[:BLOOM]).any()


def test_a_depth_that_separates_the_groups_neither_hides_nor_makes_hits():
    rng = np.random.default_rng(1)
    x = np.arange(24) % 2
    depth = rng.uniform(2000, 2500, 24) * 5**x
    shares = np.exp(rng.uniform(-9, -6, 1000) + rng.normal(size=(24, 1000)))
    shares[:, :10] = np.exp(-7 + 3 * x[:, None] + rng.normal(0, 0.3, (24, 10)))
    tester = MultiTaxonTester(variable="x", depth="depth")
    with pytest.warns(DesignWarning, match="subsampled"):
        tester.fit(rng.poisson(shares * depth[:, None]), metadata=pd.DataFrame({"x": x, "depth": depth}))
    assert (tester.pvalues_[:10] < 1e-4).all()
    assert (tester.pvalues_[10:] < 0.05).mean() < 0.065


def test_a_product_of_two_covariates_can_be_tested_as_a_column():
    rng = np.random.default_rng(2)
    a, b = rng.integers(2, size=(2, 160))
    table = np.exp(rng.normal(size=(160, 400)) + 2.5 * np.outer(a * b, np.arange(400) < 10))
    tester = MultiTaxonTester(variable="ab", covariates=["a", "b"], normalization="none")
    pvalues = tester.fit(table, metadata=pd.DataFrame({"a": a, "b": b, "ab": a * b})).pvalues_
    assert (pvalues[:10] < 1e-3).all()
    assert 0.02 < (pvalues[10:] < 0.05).mean() < 0.085
