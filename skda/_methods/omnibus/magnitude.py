"""Scores that grow with the size of a change, on a scale common to all taxa, for small studies."""

import numpy as np

from skda._design.taxa import Taxa, smallest_positive
from skda._inference.null_model import Scores

POOLED_LOG = "pooled_log"
#: Each score's fraction of the weight that the pooled tests have.
POOLED_WEIGHTS = {POOLED_LOG: 0.55, "pooled_level": 0.3, "pooled_presence": 0.15}


def magnitude_scores(taxa: Taxa) -> Scores:
    """Log abundance with zeros at half the taxon's smallest, log abundance where present, and presence."""
    logs = np.log(np.maximum(taxa.abundance, smallest_positive(taxa.abundance) / 2))
    logs -= logs.mean(axis=1, keepdims=True)
    return Scores(tuple(POOLED_WEIGHTS), np.stack([logs, taxa.present_logs, taxa.detected], axis=1))
