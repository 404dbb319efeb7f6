"""The sections of real_data.py, and what they share."""
