"""Third parties' scores and estimators."""
