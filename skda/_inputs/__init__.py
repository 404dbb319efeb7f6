"""Tables, metadata and formulas become designs and chunks of arrays."""
