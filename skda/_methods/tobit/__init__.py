"""The joint mixture Tobit model (Deng et al. 2026)."""
