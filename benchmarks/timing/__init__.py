"""The sections of speed.py, each a module with `report(study, args)`, and what they share."""
