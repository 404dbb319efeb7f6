"""Each method, prepared for a design, turns a chunk of taxa into columns of results."""
