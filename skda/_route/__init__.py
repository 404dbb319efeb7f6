"""The one route from designs to findings: a flat list of jobs, run on chunks of taxa."""
