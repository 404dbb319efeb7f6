"""A method is a choice of scores and a way to combine them."""
