"""The omnibus test, which combines the scores of the three published models with a rank score.

Its components, described in docs/methods/omnibus.md:

- `rank`: `scores.rank.rank_scores`.
- `presence` and the quantiles: `zinql.presence.presence_scores`, `zinql.quantile.quantile_scores`.
- `location`: `tobit.model.location_score`.
- `mean`: the quasi-scores of `quasi.model.QuasiFit`.
- `shift`: the sum of `location` and `mean`, zeros included.
- `spread`: `spread.spread_score`.
- In small studies, those of `magnitude.magnitude_scores`.
"""
