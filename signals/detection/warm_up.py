"""Compiling the detector before a live stream begins, which could not wait for it."""

from .kernels import load


def warm_up() -> None:
    load()
