"""What a run found, as plain data. Plots, reports and stored files are made from these alone."""
