"""Testing every taxon against every variable of a second table; see docs/scans.md."""
