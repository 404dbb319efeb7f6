"""Testing a whole table: normalise, filter, chunk, correct and select."""
