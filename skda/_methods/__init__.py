"""The estimators. `zinql`, `quasi` and `tobit` each hold one paper, and map its equations to functions."""
