"""One judge for all tools: does a hit in one part of the data hold in another? After Pelto et al. (2025).

A tool that judged its own hits would gain from small p-values twice. And a tool that makes more calls
confirms more, so the rank test is also given as many calls as skda made.

A part's results map each tool's name to a frame with `pvalue`, `effect` and `significant`.
"""

import numpy as np
import pandas as pd
from rates import ALPHA

NOTE = (
    f"A hit is confirmed if any of the tools has p < {ALPHA} with its sign in the other part, and "
    "contradicted if any has that with the opposite sign, unless skda calls the change mixed in either part."
)


def judge(first, second, rank_test):
    """Count each tool's hits in the first part, and those that the second confirms and contradicts."""
    by_strength = first[rank_test].sort_values("pvalue", kind="stable")
    hits = {tool: found[found["significant"]] for tool, found in first.items()}
    hits[f"{rank_test}, given as many calls"] = by_strength.head(len(hits["skda"]))
    rises, falls = (_with_sign(second, sign) for sign in (1, -1))
    counts = {}
    for tool, found in hits.items():
        up, down = found.index[found["effect"] > 0], found.index[found["effect"] < 0]
        opposed = up.intersection(falls).union(down.intersection(rises))
        counts[tool] = {
            "Hits": len(found),
            "Confirmed": len(up.intersection(rises)) + len(down.intersection(falls)),
            "Contradicted": len(opposed.difference(_mixed(found)).difference(_mixed(second["skda"]))),
        }
    return pd.DataFrame(counts).T


def rows(counts, rank_test):
    """Add up the judge's counts for several pairs of parts."""
    totals = sum(counts)
    ratio = totals["Confirmed"] / (totals.at[rank_test, "Confirmed"] or np.nan)
    totals[f"Confirmed, over {rank_test}'s"] = ratio
    return totals.reset_index(names="Test").to_dict("records")


def _with_sign(results, sign):
    found = pd.concat(results.values())
    return found.index[(found["pvalue"] < ALPHA) & (sign * found["effect"] > 0)].unique()


def _mixed(found):
    return found.index[found["direction"] == "mixed"] if "direction" in found else found.index[:0]
