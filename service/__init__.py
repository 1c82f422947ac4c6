"""The live service: sources, workers, API and metrics."""
