"""Labelled bursts as features, with jammed copies."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from ...models.modulation import JAMMED, UNKNOWN
from ...signals.arrays import Complex64Array, Float32Array, power
from ...signals.cyclic.evidence import evidence
from ...signals.cyclic.features import Analysis
from ...signals.cyclic.framing import MIN_SAMPLES, alike, as_frame, framed
from ...signals.cyclic.jammers import KINDS, without_jammer
from ...signals.simulator.interference import jammer

JAMMED_SHARE = 0.33
MIN_JAMMED_SAMPLES = 1024
MIN_JAMMED_SNR = 10.0  # in its own band
MAX_JAMMED_TONE = 0.15  # of the power: cleaning would take a signal's own tones for the jammer
CHUNK = 256


def examples_of(bursts: Iterable[tuple[Complex64Array, str]], seed: int) -> tuple[Float32Array, np.ndarray]:
    """Features and labels. A jammed copy is labelled JAMMED as it is, and as its signal once it has been cleaned."""
    rng, bursts = np.random.default_rng([8, seed]), (burst for burst in bursts if len(burst[0]) >= MIN_SAMPLES)
    features, labels = [], []
    while chunk := list(islice(bursts, CHUNK)):
        names = np.array([name for _, name in chunk])
        framings = [framed(samples) for samples, _ in chunk]
        for rows, frames in alike(framings):
            found = evidence(frames, [framings[row].burst for row in rows])
            analysis = found.analysis
            features.append(found.features)
            labels += names[rows].tolist()
            band = analysis.found.band
            clear = (1 - band.noise > MIN_JAMMED_SNR * band.noise * band.width) & (band.width > 0.03)
            clear &= analysis.tone.height < MAX_JAMMED_TONE
            chosen = np.flatnonzero(clear & (names[rows] != UNKNOWN) & (rng.random(len(rows)) < JAMMED_SHARE))
            if len(chosen) and frames.shape[1] >= MIN_JAMMED_SAMPLES:
                jammed = np.array([_jammed(frames[row], analysis, row, rng) for row in chosen.tolist()])
                features += [
                    evidence(batch, [as_frame(frame).burst for frame in batch]).features
                    for batch in (jammed, without_jammer(jammed)[0])
                ]
                labels += [JAMMED] * len(chosen) + names[rows][chosen].tolist()
    return np.concatenate(features), np.array(labels)


def _jammed(frame: Complex64Array, analysis: Analysis, row: int, rng: np.random.Generator) -> Complex64Array:
    band, present = analysis.found.band, frame != 0
    level = np.sqrt(power(frame[present]).mean() * (1 - band.noise[row])) * 10 ** (rng.triangular(-7, 0, 8) / 20)
    wave = jammer(KINDS[rng.integers(len(KINDS))], rng, len(frame), 1.3 * band.width[row])
    return (frame + level * wave * np.exp(2j * np.pi * band.centre[row] * np.arange(len(frame))) * present).astype("c8")
