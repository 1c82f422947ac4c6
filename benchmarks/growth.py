"""CPU time of routes and library calls at a usual size and at ten times that: python benchmarks/growth.py.

A ratio well above 10 is a fault. jobs.py does the same for the commands.
"""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
from servers import cpu_seconds, model, ours
from tasks import DATA

import emitterwatch
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.simulator.presets import PRESETS, Simulator

WIFI = Simulator(PRESETS["wifi"])


def npy(rows):
    np.save(file := io.BytesIO(), rows)
    return file.getvalue()


def library(scale):
    captures = b"".join(path.read_bytes() for path in sorted((DATA / "ism").glob("*.cu8")))
    samples, rows = np.tile(sample_format("cu8").decode(captures), scale), WIFI.bursts(0, 1000 * scale, 1)
    demo, wifi = emitterwatch.load("demo"), emitterwatch.load(model("wifi"))
    for title, call in {
        "detect": lambda: emitterwatch.detect(samples, 250e3),
        "classify, a recording": lambda: demo.classify(samples, 250e3),
        "classify, together": lambda: demo.classify(samples, 250e3, together=True),
        "classify, cut bursts": lambda: wifi.classify(rows),
        "modulation": lambda: emitterwatch.modulation(rows[::20]),
    }.items():
        started = time.process_time()
        call()
        yield title, time.process_time() - started


def routes(scale):
    """The emitters, the history and each request all grow together."""
    with tempfile.TemporaryDirectory() as scratch, ours(Path(scratch)) as (client, process):
        many, few = npy(WIFI.bursts(0, 1000 * scale, 1)), [npy(WIFI.bursts(9 + n, 16, 1)) for n in range(20 * scale)]
        steps = [
            [("POST", f"/emitters?name=unit-{n}", body) for n, body in enumerate(few)],
            *([("POST", f"/classify{query}", many)] for query in ("", "?together=true", "?source=air")),
            *([("GET", path, None)] * 10 for path in ("/emitters", "/unknowns", "/metrics", "/model", "/edits")),
            *([("GET", path, None)] * 3 for path in ("/timeline?emitter=emitter-00", "/model/bundle", "/examples")),
            *([("GET", f"/decisions?limit=100000&format={form}", None)] for form in ("json", "csv")),
            [("DELETE", f"/emitters/unit-{n}", None) for n in range(10)],
            [("POST", f"/emitters/unit-{n}/restore", None) for n in range(10)],
            [("PUT", "/model", model("wifi").read_bytes())],
        ]
        for requests in steps:
            spent = cpu_seconds(process)
            for method, path, body in requests:
                client.request(method, path, content=body).raise_for_status()
            yield " ".join(requests[0][:2]), cpu_seconds(process) - spent


if __name__ == "__main__":
    list(library(1))  # which loads what it needs
    for part in (library, routes):
        for (title, usual_s), (_, large_s) in zip(list(part(1)), list(part(10)), strict=True):
            print(f"| {title} | {usual_s:.2f} s | {large_s:.2f} s | x{large_s / max(usual_s, 0.01):.1f} |", flush=True)
