"""From null scores to p-values and intervals."""
