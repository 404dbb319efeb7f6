"""Scores and effects that several methods share."""
