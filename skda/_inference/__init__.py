"""From null scores to p-values and intervals. Each way to redraw the variable has its own file."""
