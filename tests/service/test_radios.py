import json
import os
import re
import shlex
import subprocess
import sys

import httpx
import numpy as np
import pytest
from helpers import COMMAND, ROOT, free_port, program, records, run, sensors, shared, until, verdicts
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from emitterwatch.signals.clock import WRONG_RATE, RateMeter

SENDERS = [0, 1, 4, 2]
EXPECTED = [("known", "emitter-00"), ("known", "emitter-01"), ("unknown", None), ("known", "emitter-02")]
OPEN = """
import json, sys
from emitterwatch.service.ingest.reader import Band, Reader, SourceUrl, Watch
for url in sys.argv[1:]:
    reader = Reader(SourceUrl.parse(url), Watch(Band(250e3, 433.92e6)))
    reader.poll()
    reader.close()
    print(json.dumps(reader.status.error or {**reader.status.details, **vars(reader.band)}))
"""


def opened(env, *queries):
    """What each radio reports or why it is refused, and what was printed. SoapySDR loads modules once per process."""
    line = [sys.executable, "-c", OPEN, *(f"soapy://?{query}" for query in queries)]
    env = {**os.environ, **env, "STUB_DONGLE_FILE": os.devnull}
    result = subprocess.run(line, env=env, capture_output=True, text=True, check=True)
    return list(map(json.loads, result.stdout.splitlines())), result.stderr


def test_a_radio_that_overflows_stalls_or_fails_recovers(built, serve, tmp_path):
    sensors(SENDERS).tofile(tmp_path / "x")
    faults = ("overflow", "stall", "error")
    base = f"soapy://?driver=test&file={tmp_path}/x&gain=21.4&antenna=B"
    service = serve(*(f"{base}&fault={fault}&name={fault}" for fault in faults), env=built)
    assert verdicts(service.history(4, source="overflow"))[:4] == EXPECTED
    until(lambda: service.source("overflow")["overflows"] == 1)
    assert service.source("overflow")["details"] == {"gain_db": 21, "antenna": "B", "channel": 0}
    for fault in faults[1:]:
        assert verdicts(service.history(4, source=fault))[:4] == EXPECTED[:2] * 2
        assert service.source(fault)["reopens"] >= 1


def test_a_radio_that_lacks_the_rate_runs_at_a_listed_one_and_is_converted(built, serve, tmp_path):
    factors = {"airspy": 10, "hackrf": 4, "sdrplay": 1}
    for like, factor in factors.items():
        resample_poly(sensors(SENDERS), factor, 1).astype(np.complex64).tofile(tmp_path / like)
    urls = {like: f"soapy://?driver=test&like={like}&file={tmp_path / like}&name={like}" for like in factors}
    service = serve(*urls.values(), env=built)
    for like, factor in factors.items():
        assert verdicts(service.history(4, source=like))[:4] == EXPECTED
        assert service.source(like)["rate_hz"] == factor * 250e3

    source = f"{urls['airspy']}&rate=250k&freq=433.92M"
    run("record", tmp_path / "data", "--source", source, "--label", "a", "--bursts", 2, env={**os.environ, **built})
    (meta,) = tmp_path.glob("data/a/*.sigmf-meta")
    assert 250e3 <= json.loads(meta.read_text())["global"]["core:sample_rate"] < 500e3  # each burst's own baseband
    assert verdicts(records("classify", "demo", meta)) == EXPECTED[:2]


def test_samples_that_disagree_with_the_clock_fail_the_source_and_the_doctor(built, serve, tmp_path):
    np.tile(sensors(SENDERS), 24).tofile(tmp_path / "x")
    base = f"soapy://?driver=test&file={tmp_path}/x"
    service = serve(f"{base}&name=true", f"{base}&speed=2&name=fast", env=built)
    report = run("doctor", "--model", "demo", "--source", f"{base}&speed=0.5", env={**os.environ, **built}, ok=False)
    assert "FAIL  source: the radio is set to 250,000 S/s, but its samples come slower" in report.stdout
    fast, true = service.source("fast"), service.source("true")
    assert "faster" in fast["error"]
    assert (fast["measured_rate_hz"] > 375e3, true["measured_rate_hz"] < 375e3) == (True, True)
    last = service.history(1, source="fast")[-1]
    assert (last["decision"], last["reason"]) == ("undecided", WRONG_RATE)
    assert service.history(1, source="true")[-1]["decision"] != "undecided"


@given(st.sampled_from([0.1, 0.8, 1, 2.5 / 2.4, 10]), st.sampled_from([997, 8192, 131_072]), st.integers(0, 99))
def test_the_clock_sees_through_buffers_jitter_and_stalls(speed, buffer, seed):
    meter, complaints = RateMeter(250e3), []
    step_s = buffer / (speed * 250e3)
    times_s = np.arange(0, 20, step_s)[:20_000]
    times_s = np.maximum.accumulate(times_s + np.random.default_rng(seed).exponential(0.001, len(times_s)))
    if speed == 1:
        times_s[(times_s > 8) & (times_s < 12)] = 12
    for time_s in times_s:
        meter.add(buffer, time_s)
        complaints.append(meter.complaint)
    if speed == 1:
        assert not any(complaints)
    else:
        assert ("faster" if speed > 1 else "slower") in complaints[-1]
        assert meter.measured_hz == pytest.approx(speed * 250e3, rel=0.01)


def test_settings_reach_the_dongle_through_the_real_driver(dongle):
    (details,), printed = opened(dongle, "driver=rtlsdr&biastee=1&direct_samp=2&offset_tune=On&ppm=-12&bufflen=4096")
    reached = dict(re.findall(r"^dongle (\w+) (.+)$", printed, re.M))
    assert reached == {"bias_tee": "1", "direct_sampling": "2", "offset_tuning": "1", "ppm": "-12", "buffer": "4096"}
    assert details.items() >= {"biastee": "true", "direct_samp": "2", "ppm": -12, "centre_hz": 433.92e6}.items()


@pytest.mark.parametrize(("asked", "rate_hz"), [("250k", 250e3), ("2.4M", 2.4e6), ("500k", 900_001)])
def test_the_dongles_buffers_are_short_and_its_ring_is_long(dongle, asked, rate_hz):
    (details,), printed = opened(dongle, f"driver=rtlsdr&rate={asked}")
    size = int(re.search(r"dongle buffer (\d+)", printed)[1])
    assert details["rate_hz"] == rate_hz
    assert size / 2 / rate_hz < 0.04
    assert size * int(details["buffers"]) >= 15 * 262_144


def test_what_a_radio_cannot_do_is_refused(dongle):
    causes = {
        "driver=rtlsdr&bias_t=1": "no setting 'bias_t'; it takes",
        "driver=rtlsdr&biastee=maybe": "true or false",
        "driver=rtlsdr&direct_samp=Q": "one of 0, 1, 2",
        "driver=rtlsdr&bufflen=1000": "multiple of 512",
        "driver=rtlsdr&buffers=many": "must be a number",
        "driver=test&like=hackrf&biastee=true": "bias_tx",
        "driver=test&like=airspy&ppm=5": "cannot correct",
        "driver=test&like=airspy&rate=20M": "reaches 10,000,000 S/s",
        "driver=test&like=airspy&freq=2.4G": "reaches 1,800,000,000 Hz",
        "driver=test&like=sdrplay&biasT_ctrl=true": "stays at 'false'",
        "driver=test&like=sdrplay&gain=30": "reductions",
        "driver=test&like=sdrplay&IFGR=10": "from 20 to 59",
    }
    for (query, cause), error in zip(causes.items(), opened(dongle, *causes)[0], strict=True):
        assert cause in error, query


def test_other_drivers_take_their_own_settings_and_gains(built):
    (hackrf, sdrplay), _ = opened(
        built, "driver=test&like=hackrf&bias_tx=yes", "driver=test&like=sdrplay&IFGR=40&RFGR=2"
    )
    assert (hackrf["bias_tx"], sdrplay["IFGR"], sdrplay["RFGR"]) == ("true", 40, 2)


def test_the_five_commands_of_the_rtl_sdr_guide(dongle, spawn, tmp_path):
    program("rtl_433")
    captures = [path for number in (140, 197) for path in sorted(shared(f"data/sl109h/sensor-{number}").iterdir())[:7]]
    (tmp_path / "air.cu8").write_bytes(
        b"".join(path.read_bytes() for path in sorted(captures, key=lambda path: path.name))
    )
    env = {**os.environ, **dongle, "STUB_DONGLE_FILE": str(tmp_path / "air.cu8"), "XDG_STATE_HOME": str(tmp_path)}
    env["EMITTERWATCH_PORT"] = str(port := free_port())
    guide = re.findall(r"^emitterwatch (.+)$", (ROOT / "docs/rtl-sdr.md").read_text(), re.M)
    guide = guide[1:]  # after the one that needs no model
    assert [line.split()[0] for line in guide] == ["doctor", "record", "train", "doctor", "serve"]
    for line in guide[:-1]:
        result = run(*shlex.split(line.replace("--bursts 100", "--bursts 14")), env=env, cwd=tmp_path)
    assert "S/s by the clock" in result.stdout
    spawn(COMMAND, *shlex.split(guide[-1]), env=env, cwd=tmp_path, stderr=subprocess.DEVNULL)

    def names():
        try:
            found = httpx.get(f"http://127.0.0.1:{port}/decisions", trust_env=False).json()["decisions"]
        except httpx.TransportError:
            return set()
        return {decision["emitter"] for decision in found}

    assert until(lambda: names() >= {"Oregon-SL109H-1-140", "Oregon-SL109H-1-197"})


def test_the_guides_test_skips_where_soapysdr_lacks_its_rtl_module(built, tmp_path):
    program("rtl_433")
    line = [sys.executable, "-m", "pytest", f"{__file__}::test_the_five_commands_of_the_rtl_sdr_guide"]
    env = {**os.environ, "SOAPY_SDR_ROOT": str(tmp_path), "CI": ""}
    assert "soapysdr0.8-module-rtlsdr is not installed" in subprocess.check_output(line, env=env, text=True)
