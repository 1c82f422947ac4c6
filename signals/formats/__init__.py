"""Recordings as users bring them, read in place."""
