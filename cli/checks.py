"""The doctor's checks. Each says what it found, or raises an error that says how to put things right."""

import platform
import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..models.bundle import Bundle, locate
from ..models.classifier import Classifier
from ..models.network.engines import choose_device
from ..service.ingest.reader import Reader
from ..service.ingest.sources.soapy_library import list_devices
from ..service.ingest.sources.url import SourceUrl
from ..signals.arrays import Complex64Array
from ..signals.detection.burst import Burst
from ..signals.errors import InputError, require_extra
from ..signals.frontend import Watch
from .labellers import Rtl433
from .platforms import require_unix

# Drivers for radios on USB. Some others search the network when asked for their devices.
LOCAL_DRIVERS = ("rtlsdr", "hackrf", "airspy", "airspyhf", "bladerf", "lime", "sdrplay", "miri")
MAX_CLIPPED = 0.2


def base_install() -> str:
    Classifier(Bundle.load(locate("demo")))
    return ", ".join(f"{name} {version(name)}" for name in ("emitterwatch", "numpy", "onnxruntime", "pyzmq"))


def service() -> str:
    require_unix()
    return f"it can run on {platform.system()}"


def training() -> str:
    require_extra("train", "torch", "onnxscript", "matplotlib")
    return f"torch {version('torch')}"


def gpu() -> str:
    if choose_device("auto") != "cuda":
        raise InputError(
            "none is usable, so the CPU will serve; a GPU needs an NVIDIA driver and a CUDA build of torch"
        )
    import torch

    return torch.cuda.get_device_name()


def rtl_433() -> str:
    Rtl433().close()
    return "it decodes a test packet"


def radios(driver: str | None, source_url: str | None) -> str:
    driver = driver or (SourceUrl.parse(source_url).options.get("driver") if source_url else None)
    devices = [device for name in ([driver] if driver else LOCAL_DRIVERS) for device in list_devices({"driver": name})]
    if not devices:
        raise InputError(
            "SoapySDR is installed but finds none; check the cable and the radio's SoapySDR module, or name another"
            " --driver. USB access needs a udev rule and its group, usually plugdev: see docs/deployment.md"
        )
    return "; ".join(f"soapy://?driver={device['driver']} ({device.get('label', 'no label')})" for device in devices)


def bundle(path: Path) -> str:
    loaded = Classifier(Bundle.load(locate(path))).bundle
    rate = f"{rate_hz:,.0f} S/s" if (rate_hz := loaded.kinds[0].band.rate_hz) else "an unknown rate"
    return f"{len(loaded.names)} emitters at {rate}; it passes its self-test"


def source(text: str, model: Path | None, seconds: float) -> str:
    classifier = Classifier(Bundle.load(locate(model))) if model else None
    watch = classifier.windowing.watch if classifier else Watch()
    url = SourceUrl.parse(text)
    url.check(watch)
    reader = Reader(url, watch)
    clipped, decisions = 0, Counter[str]()

    def count_clipped(samples: Complex64Array) -> None:
        nonlocal clipped
        clipped += np.count_nonzero(np.abs(np.abs(samples.real) - 0.996) < 0.006)

    reader.tap = count_clipped
    status, until = reader.status, time.monotonic() + seconds
    while time.monotonic() < until and status.state != "finished":
        starting = not status.counts["samples"]
        bursts = [burst for burst in reader.poll() if isinstance(burst, Burst)]
        if starting and status.counts["samples"]:  # a radio that is slow to open must still be timed
            until = time.monotonic() + seconds
        if classifier and bursts:
            for batch in classifier.windowing.detected(bursts):
                decisions.update(decision.decision for decision in classifier.decide(batch).decisions)
    reader.close()
    counts = status.counts
    if status.state == "failed" or counts["garbage"] or not counts["samples"]:
        raise InputError(
            status.error or "no samples came; is the sender running, and are the address and socket right?"
        )
    if clipped > MAX_CLIPPED * counts["samples"]:
        raise InputError(f"{clipped / counts['samples']:.0%} of the samples are at full scale; lower the gain")
    found = "".join(f", {count} {decision}" for decision, count in decisions.items())
    timed = f" at {status.measured_rate_hz:,.0f} S/s by the clock" if status.measured_rate_hz else ""
    return f"{counts['samples']:,} samples{timed}, {counts['overflows']} overflows, {counts['bursts']} bursts{found}"
