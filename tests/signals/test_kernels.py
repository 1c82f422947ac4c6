import subprocess
import sys

import numpy as np
import pytest
from helpers import sensors
from msgspec.structs import replace
from scenes import Scene, fm, fsk, qpsk
from scipy.signal import upfirdn

from emitterwatch.signals.detection import kernels
from emitterwatch.signals.detection.baseband import mix_and_filter
from emitterwatch.signals.detection.contents import noise_around
from emitterwatch.signals.detection.spectrogram import Grid, Spectrogram, block_powers
from emitterwatch.signals.errors import InputError
from emitterwatch.signals.formats.recording import Capture, Recording
from emitterwatch.signals.formats.samples import sample_format
from emitterwatch.signals.frontend import THREADED_SAMPLES, Frontend, Watch, scan
from emitterwatch.signals.simulator.propagation import complex_noise
from emitterwatch.signals.tuner import Band

BAND = Band(1e6, 433.92e6)


@pytest.mark.parametrize("bins", [32, 64, 128, 512, 1024, 8192])
def test_the_spectrogram_is_numpys(bins):
    spectrogram, frames = Spectrogram.of(Grid(1e6, bins)), complex_noise(np.random.default_rng(bins), (32, bins))
    power = block_powers(spectrogram, frames, spectrogram.powers)
    window = np.sin(np.pi * (np.arange(bins) + 0.5) / bins) ** 2
    expected = np.abs(np.fft.fftshift(np.fft.fft((frames - spectrogram.dc) * window), axes=1)) ** 2 / (window @ window)
    assert np.abs(spectrogram.powers.reshape(2, bins, 16).mT.reshape(32, bins) - expected).max() < 1e-4
    assert power == pytest.approx(np.mean(np.abs(frames) ** 2), rel=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_the_mixer_is_scipys(seed):
    rng = np.random.default_rng(seed)
    count, divisor, reach = (int(most ** rng.random()) for most in (30_000, 300, 8))
    samples, taps = complex_noise(rng, (count,)), rng.standard_normal(2 * reach * divisor + 1, np.float32)
    shifted = samples * np.exp(-2j * np.pi * (shift := rng.uniform(-0.5, 0.5)) * np.arange(count))
    expected = upfirdn(taps[::-1], shifted, down=divisor)[reach:][: -(-count // divisor)]
    assert np.abs(mix_and_filter(samples, shift, taps, divisor) - expected).max() < 1e-5 * len(taps)


@pytest.mark.parametrize("count", [1, 2, 15, 16, 17, 100])
@pytest.mark.parametrize("values", [[0.0], [0, 1e-30, 1, 1, 3, 1e20], np.geomspace(1, 2, 1000)])
def test_ranks_are_those_of_a_sort(values, count):
    noises, found = np.random.default_rng(count).choice(values, count).astype(np.float32), np.empty(2)
    noise_around(noises, 0, count - 1, found)
    assert found[0] == np.sort(noises)[count // 3]


def test_a_kernel_is_never_given_the_wrong_kind_of_array():
    for noises in (np.ones(8), np.ones(16, np.float32)[::2]):
        with pytest.raises(TypeError, match="contiguous array of float32"):
            noise_around(noises, 0, 3, np.empty(2))


@pytest.fixture(scope="module")
def air():
    """Long enough for the rings to wrap, with a lasting signal, a long train, a wide packet and a burst cut short."""
    scene = Scene(BAND.rate_hz, 3.6001, level=0.02)
    scene.add(fm(scene), -300e3, 25)
    scene.add(np.resize([1, 0, 0], 1400).repeat(500), 100e3, 15, 0.4)
    scene.add(qpsk(scene, 500e3, 0.001), 0, 35, 1.5)
    for at_s in [*np.arange(0.1, 3.5, 0.1), 3.58]:
        scene.add(fsk(scene, 0.02), 300e3, 12, at_s)
    return scene.samples


def recording(samples, name):
    format = sample_format(name)
    return Recording([Capture(np.frombuffer(format.encode(samples), np.uint8), format, BAND)])


def comparable(bursts):
    return [repr(replace(burst, samples=hash(burst.samples.tobytes()))) for burst in bursts]


@pytest.mark.parametrize("name", ["cu8", "cs8", "cs16", "cf32", "cs16_be"])
@pytest.mark.parametrize("least_rate_hz", [250e3, 1e6])
def test_a_file_on_threads_gives_what_its_stream_does(air, name, least_rate_hz):
    watch, (capture,) = Watch(least_rate_hz=least_rate_hz), (content := recording(air, name)).captures
    frontend = Frontend(watch, BAND, quantum=capture.format.quantum)
    streamed = [burst for chunk in np.array_split(capture.read(0, len(air)), 97) for burst in frontend.push(chunk)]
    streamed += frontend.finish()
    counts = []
    assert comparable(burst for bursts in scan(content, watch, counts.append) for burst in bursts) == comparable(
        streamed
    )
    assert len(streamed) == 38 and sum(counts) == len(air) > THREADED_SAMPLES


def test_listing_bursts_changes_nothing_but_their_samples(air):
    cut, listed = ([b for bursts in scan(recording(air, "cu8"), Watch(iq=iq)) for b in bursts] for iq in (True, False))
    assert comparable(listed) == comparable(burst.without_samples() for burst in cut)


def test_bursts_before_a_bad_sample_are_given_before_it_is_refused(air):
    found = []
    with pytest.raises(InputError, match="NaN"):
        for bursts in scan(recording(np.where(np.arange(len(air)) == 1_200_000, np.nan, air), "cf32"), Watch()):
            found += bursts
    assert len(found) >= 9


def test_detecting_does_without_numba(tmp_path):
    sensors([0, 1]).astype(np.complex64).tofile(path := tmp_path / "two_250k.cf32")
    script = "import sys, emitterwatch; print(len(emitterwatch.detect(sys.argv[1])), 'numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-P", "-c", script, path], text=True).split() == ["2", "False"]


def test_the_cache_is_used_only_while_it_is_whole(tmp_path, monkeypatch):
    versions = iter([b"first", b"second", b"third"])
    monkeypatch.setattr(kernels, "_compile", lambda: next(versions))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    assert [kernels.machine_code(), kernels.machine_code()] == [b"first"] * 2
    (path,) = (tmp_path / "cache").iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert [kernels.machine_code(), kernels.machine_code()] == [b"second"] * 2
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(path / "cannot be written"))
    assert kernels.machine_code() == b"third"
