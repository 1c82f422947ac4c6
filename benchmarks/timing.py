"""Timing helpers shared by the benchmarks."""

import time


def best_seconds(work, at_least_s=1.0, rounds=3):
    """The best mean time of one call over several rounds, after a call to warm up."""
    work()
    means = []
    for _ in range(rounds):
        calls, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < at_least_s / rounds or not calls:
            work()
            calls += 1
        means.append(elapsed / calls)
    return min(means)


def row(path, ours, unit, **peers):
    beside = "; ".join(f"{name} {value:,.4g} (ours x{ours / value:.3g})" for name, value in peers.items())
    print(f"| {path} | {ours:,.5g} {unit} | {beside} |", flush=True)
