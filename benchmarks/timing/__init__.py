"""The sections of speed.py, each a module with `report(workloads, args)`, and what they share."""
