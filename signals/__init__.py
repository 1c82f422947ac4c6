"""Samples to windows: file formats, burst detection, profiles and the simulator."""
