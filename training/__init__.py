"""Labelled bursts to bundles, and their evaluation."""
