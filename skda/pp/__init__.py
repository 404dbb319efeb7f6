"""Preprocessing: aggregation to a taxonomic rank, and rarefaction."""

from skda.pp._aggregate import TaxonAggregator, aggregate
from skda.pp._rarefy import Rarefier, rarefy

__all__ = ["Rarefier", "TaxonAggregator", "aggregate", "rarefy"]
