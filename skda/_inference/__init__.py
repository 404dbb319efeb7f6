"""From null scores to p-values and intervals. Each way to resample the variable has its own file."""
