"""What kind of signal a burst is: its modulation, symbol rate and carrier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from ..signals.arrays import Complex64Array, Float32Array
from ..signals.cyclic.estimates import estimates
from ..signals.cyclic.evidence import evidence
from ..signals.cyclic.framing import MIN_SAMPLES, Frame, alike, as_frame, framed
from ..signals.cyclic.jammers import KINDS, without_jammer
from ..signals.errors import InputError
from ..signals.formats.files import naming
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import WHOLE_BAND, Progress, Watch
from .bundle import SHIPPED, values_from_bytes, values_to_bytes, write_whole
from .modulation_results import UNKNOWN, Modulation, ModulationDecision, bursts_to_describe, described
from .novelty import Novelty
from .svm import Svm, confidence

FORMAT = 2  # a change to the features is a new format. Format 1 has those of the frame alone, and no calibration
CHUNK = 256  # bursts that are framed at a time
JAMMED = "jammed"


@dataclass(frozen=True)
class ModulationModel:
    classes: list[str]  # may include UNKNOWN, and JAMMED for what must be cleaned and tried again
    svm: Svm
    novelty: Novelty
    training: dict[str, Any]
    calibration: list[float] | None
    format: int = FORMAT

    def save(self, path: Path) -> None:
        facts = {name: getattr(self, name) for name in ("format", "classes", "training", "calibration")}
        facts["gamma"] = self.svm.gamma
        parts = {"svm": self.svm, "novelty": self.novelty}
        arrays = {
            f"{prefix}.{name}": value
            for prefix, part in parts.items()
            for name, value in vars(part).items()
            if isinstance(value, np.ndarray)
        }
        write_whole(path, values_to_bytes(facts | arrays))

    @staticmethod
    def load(path: Path | None = None) -> "ModulationModel":
        """With no path, the shipped model."""
        with naming(path := (path or SHIPPED / "modulation.svm").expanduser()), path.open("rb") as file:
            try:
                facts = values_from_bytes(file.read())
                if facts["format"] not in (1, FORMAT):
                    raise InputError(f"the model has format {facts['format']}; upgrade emitterwatch to read it")
                svm, novelty = (
                    {name.removeprefix(prefix): array for name, array in facts.items() if name.startswith(prefix)}
                    for prefix in ("svm.", "novelty.")
                )
                model = ModulationModel(
                    classes=facts["classes"],
                    svm=Svm(**svm, gamma=facts["gamma"]),
                    novelty=Novelty(**novelty),
                    training=facts["training"],
                    calibration=facts.get("calibration"),
                    format=facts["format"],
                )
                model.analyse([np.ones(MIN_SAMPLES, np.complex64)])
            except InputError:
                raise
            except Exception as error:  # safetensors, json and NumPy each have their own
                raise InputError(f"this is damaged, or is no modulation model: {str(error)[:120]}") from error
        return model

    def name(self, features: Float32Array) -> list[tuple[str, float | None]]:
        """Each row's class, and the chance that it is right. `unknown` claims nothing, and so has none."""
        margins = self.svm.margins(features)
        labels = margins.argmax(axis=1)
        novel = self.novelty.outside(self.svm.scaled(features), labels)
        names = [UNKNOWN if odd else self.classes[label] for label, odd in zip(labels, novel, strict=True)]
        chances = confidence(margins, self.calibration).round(3).tolist() if self.calibration else [None] * len(names)
        return [(name, None if name == UNKNOWN else chance) for name, chance in zip(names, chances, strict=True)]

    def analyse(self, bursts: Sequence[Complex64Array]) -> list[Modulation]:
        """One result per burst, with frequencies in cycles per sample."""
        results = [Modulation()] * len(bursts)
        for first in range(0, len(bursts), CHUNK):
            chunk = range(first, min(first + CHUNK, len(bursts)))
            usable = [index for index in chunk if len(bursts[index]) >= MIN_SAMPLES and bursts[index].any()]
            frames = [framed(bursts[index]) for index in usable]
            for rows, samples in alike(frames):
                for row, result in zip(rows, self._past_jammers(samples, [frames[row] for row in rows]), strict=True):
                    results[usable[row]] = result
        return results

    def _past_jammers(self, samples: Complex64Array, frames: Sequence[Frame]) -> list[Modulation]:
        found = self._results(samples, frames)
        if jammed := [index for index, result in enumerate(found) if result.modulation == JAMMED]:
            cleaned, kinds = without_jammer(samples[jammed])
            again = self._results(cleaned, list(map(as_frame, cleaned)))
            for index, result, kind in zip(jammed, again, kinds, strict=True):
                if result.modulation in (JAMMED, UNKNOWN):
                    found[index] = replace(found[index], modulation=UNKNOWN, confidence=None)
                else:
                    frame = frames[index]
                    found[index] = replace(result, jammer=KINDS[kind]).rescaled(frame.centre, 1 / frame.stretch)
        return found

    def _results(self, samples: Complex64Array, frames: Sequence[Frame]) -> list[Modulation]:
        found = evidence(samples, [frame.burst for frame in frames], frames_only=self.format == 1)
        return [
            Modulation(name, confidence=chance, **estimates(found, row, frame, name)._asdict())
            for row, ((name, chance), frame) in enumerate(zip(self.name(found.features), frames, strict=True))
        ]

    def describe(
        self, content: Recording | CutBursts, advance: Progress | None = None, watch: Watch = WHOLE_BAND
    ) -> Iterator[ModulationDecision]:
        """Each burst of a file, as users see it."""
        for candidates in bursts_to_describe(content, watch, advance):
            yield from described(candidates, self.analyse([burst.body for burst in candidates.bursts]))
