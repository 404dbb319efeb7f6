"""The table of abundances: its values, its taxonomy and its scale."""
