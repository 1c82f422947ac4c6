"""Figures, drawn without pyplot so that nothing global is kept."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..signals.arrays import FloatArray, IntArray, decibels, power
from ..signals.cyclic.correlation import cyclic_spectrum
from ..signals.errors import InputError
from ..signals.formats.files import open_file
from ..signals.formats.names import Hints
from ..signals.formats.problems import readable
from ..signals.formats.recording import Recording
from .metrics import UNDECIDED, UNKNOWN, Outcomes

MAX_PLOTTED_FILES = 12
MAX_LABELLED = 40
MAX_CYCLIC_SAMPLES = 1 << 14
COLUMNS, BINS = 1200, 256


def plain(text: str) -> str:
    """Matplotlib would read text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def save(figure: Figure, path: Path) -> None:
    if path.suffix.lower()[1:] not in figure.canvas.get_supported_filetypes():
        raise InputError(f"{path}: a plot's name must end in .png, .svg or .pdf")
    figure.savefig(path, dpi=110)


def curves(series: Mapping[str, tuple[Sequence[float], Sequence[Any]]], x_label: str, y_label: str) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for name, (x, y) in series.items():
        axes.plot(x, y, marker="o" if len(x) <= 20 else None, label=plain(name))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def confusion(outcomes: Outcomes, names: Sequence[str]) -> Figure:
    count = len(names)
    counts = np.zeros((count + 1, count + 2))
    columns = np.select(
        [outcomes.predicted == UNKNOWN, outcomes.predicted == UNDECIDED], [count, count + 1], outcomes.predicted
    )
    np.add.at(counts, (np.where(outcomes.truth == UNKNOWN, count, outcomes.truth), columns), 1)
    figure = Figure(figsize=(6, 5.2), layout="constrained")
    axes = figure.subplots()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if count <= MAX_LABELLED:
        labels = [plain(name[:20]) for name in names]
        axes.set_xticks(range(count + 2), [*labels, "unknown", "undecided"], rotation=60, ha="right", fontsize=8)
        axes.set_yticks(range(count + 1), [*labels, "strangers"], fontsize=8)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column, row, f"{counts[row, column]:.0f}", ha="center", va="center", fontsize=7, color=colour)
    axes.set(xlabel="Decision", ylabel="Sender")
    return figure


def feature_space(points: FloatArray, truth: IntArray, names: Sequence[str]) -> Figure:
    """t-SNE of up to a thousand bursts."""
    from sklearn.manifold import TSNE

    step = -(-len(points) // 1000)
    points, truth = points[::step], truth[::step]
    flat = TSNE(perplexity=min(30, len(points) / 4), random_state=0, max_iter=400).fit_transform(points)
    figure = Figure(figsize=(6, 4.6), layout="constrained")
    axes = figure.subplots()
    axes.scatter(*flat[truth == UNKNOWN].T, c="0.2", marker="x", s=14, linewidths=0.7, label="strangers")
    for label, name in enumerate(names):
        axes.scatter(*flat[truth == label].T, s=12, label=plain(name[:20]) if len(names) <= 16 else None)
    axes.set(xticks=[], yticks=[])
    figure.legend(loc="outside right upper", fontsize=7)
    return figure


def plot_detections(files: Sequence[Path], hints: Hints, bursts: Sequence[Mapping[str, Any]], out: Path) -> None:
    """A spectrogram of each file with its bursts marked. A long file is sampled, not read whole."""
    if len(files) > MAX_PLOTTED_FILES:
        raise InputError(f"at most {MAX_PLOTTED_FILES} files can be drawn at once")
    figure = Figure(figsize=(12, 3 * len(files)), layout="constrained")
    for path, axes in zip(files, figure.subplots(len(files), squeeze=False)[:, 0], strict=True):
        if not isinstance(content := open_file(path, hints), Recording):
            raise InputError(f"{path}: its bursts are already cut, so there is nothing to draw")
        rate_hz, step, columns = content.captures[0].band.rate_hz or 1, max(BINS, len(content) // COLUMNS), []
        for capture in content.captures:
            for start in range(-capture.start % step, len(capture), step):
                samples = capture.read(start, start + min(step, 32 * BINS))
                rows = np.pad(samples, (0, -len(samples) % BINS)).reshape(-1, BINS)
                columns.append(np.fft.fftshift(power(np.fft.fft(rows * np.hanning(BINS))).mean(axis=0)))
        levels = decibels(np.array(columns).T / (np.max(columns) + 1e-30))
        centres_hz = {capture.band.centre_hz for capture in content.captures}
        centre_hz = centres_hz.pop() if len(centres_hz) == 1 else None  # one axis cannot hold several tunings
        unit_hz, label = (1e6, "Frequency (MHz)") if centre_hz else (1e3, "Offset (kHz)")
        low, high = (((centre_hz or 0) + side * rate_hz / 2) / unit_hz for side in (-1, 1))
        extent = (0, len(content) / rate_hz, low, high)
        axes.imshow(levels, aspect="auto", origin="lower", extent=extent, vmin=np.median(levels) - 3)
        found = [burst for burst in bursts if burst["file"] == readable(path)]
        for burst in found:
            middle, height = (centre_hz or 0) + burst["carrier_offset_hz"], burst["bandwidth_hz"] or rate_hz
            corner = burst["start"] / rate_hz, (middle - height / 2) / unit_hz
            width = len(content) - burst["start"] if burst["lasting"] else burst["length"]
            axes.add_patch(Rectangle(corner, width / rate_hz, height / unit_hz, fill=False, edgecolor="red"))
        axes.ticklabel_format(useOffset=False)
        axes.set(title=f"{plain(readable(path.name))}: {len(found)} bursts", xlabel="Time (s)", ylabel=label)
    save(figure, out)


def plot_cyclic_spectrum(hints: Hints, burst: Mapping[str, Any], out: Path) -> None:
    """Both kinds of spectral coherence of one result of `modulation`, with its cyclic frequencies marked."""
    content, length = open_file(Path(burst["file"]), hints), min(burst["length"], MAX_CYCLIC_SAMPLES)
    if isinstance(content, Recording):
        capture = [own for own in content.captures if own.start <= burst["start"]][-1]
        samples = capture.read(burst["start"] - capture.start, burst["start"] - capture.start + length)
    else:
        samples = np.asarray(content.rows[burst["start"] // burst["length"], :length], np.complex64)
    channels = 64 if len(samples) >= 1024 else 16
    samples = np.pad(samples, (0, max(0, 2 * channels - len(samples))))
    figure = Figure(figsize=(12, 6), layout="constrained")
    panels = figure.subplots(2, 2, sharex="col", height_ratios=(2, 1))
    for (surface, profile), conjugate in zip(panels.T, (False, True), strict=True):
        spectrum = cyclic_spectrum(samples, conjugate, channels)
        step = max(1, len(spectrum.cycles) // (COLUMNS // 3))
        peaks = np.maximum.reduceat(spectrum.coherence, np.arange(0, len(spectrum.cycles), step))
        surface.imshow(peaks.T, aspect="auto", origin="lower", extent=(-1, 1, -0.5, 0.5), vmin=0, vmax=1)
        surface.set(title="Conjugate coherence" if conjugate else "Spectral coherence", ylabel="Frequency")
        profile.plot(spectrum.cycles, spectrum.coherence.max(axis=1), linewidth=0.6)
        cycles = burst["cyclic_frequencies"]
        marked = cycles[bool(burst["symbol_rate"]) :] if conjugate else cycles[: bool(burst["symbol_rate"])]
        if conjugate:  # results are within half the rate of zero, and this axis is twice as wide
            marked = [own + round(2 * burst["carrier"] - own) for own in marked]
        profile.plot(marked, [1.05] * len(marked), "rv")
        profile.set(xlabel="Cyclic frequency (cycles per sample)", ylabel="Peak", ylim=(0, 1.1))
    figure.suptitle(f"{plain(Path(burst['file']).name)}, from sample {burst['start']}: {plain(burst['modulation'])}")
    save(figure, out)
