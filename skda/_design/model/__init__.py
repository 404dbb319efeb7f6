"""The model: formulas, contrasts and units become a study."""
