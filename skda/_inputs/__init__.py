"""The table of abundances and the sample metadata, checked and typed as the user gave them."""
