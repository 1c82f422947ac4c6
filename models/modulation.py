"""What kind of signal a burst is: its modulation, symbol rate and carrier."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from ..signals.arrays import Complex64Array, Float32Array
from ..signals.cyclic.estimates import estimates
from ..signals.cyclic.features import analyse
from ..signals.cyclic.framing import MIN_SAMPLES, Frame, alike, framed
from ..signals.cyclic.jammers import KINDS, without_jammer
from ..signals.errors import InputError
from ..signals.formats.files import naming
from ..signals.formats.recording import CutBursts, Recording
from ..signals.frontend import WHOLE_BAND, Progress, Watch
from .bundle import SHIPPED, values_from_bytes, values_to_bytes, write_whole
from .modulation_results import UNKNOWN, Modulation, ModulationDecision, bursts_to_describe, described
from .novelty import Novelty
from .svm import Svm

FORMAT = 1  # a change to the features is a new format
JAMMED = "jammed"


@dataclass(frozen=True)
class ModulationModel:
    classes: list[str]  # may include UNKNOWN, and JAMMED for what must be cleaned and tried again
    svm: Svm
    novelty: Novelty
    training: dict[str, Any]

    def save(self, path: Path) -> None:
        facts = {"format": FORMAT, "classes": self.classes, "gamma": self.svm.gamma, "training": self.training}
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
                if facts["format"] != FORMAT:
                    raise InputError(f"the model has format {facts['format']}; upgrade emitterwatch to read it")
                svm, novelty = (
                    {name.removeprefix(prefix): array for name, array in facts.items() if name.startswith(prefix)}
                    for prefix in ("svm.", "novelty.")
                )
                model = ModulationModel(
                    facts["classes"], Svm(**svm, gamma=facts["gamma"]), Novelty(**novelty), facts["training"]
                )
                model.analyse([np.ones(MIN_SAMPLES, np.complex64)])
            except InputError:
                raise
            except Exception as error:  # safetensors, json and NumPy each have their own
                raise InputError(f"this is damaged, or is no modulation model: {str(error)[:120]}") from error
        return model

    def name(self, features: Float32Array) -> list[str]:
        labels = self.svm.margins(features).argmax(axis=1)
        novel = self.novelty.outside(self.svm.scaled(features), labels)
        return [UNKNOWN if odd else self.classes[label] for label, odd in zip(labels, novel, strict=True)]

    def analyse(self, bursts: Sequence[Complex64Array]) -> list[Modulation]:
        """One result per burst, with frequencies in cycles per sample."""
        results = [Modulation()] * len(bursts)
        usable = [index for index, burst in enumerate(bursts) if len(burst) >= MIN_SAMPLES and burst.any()]
        frames = [framed(bursts[index]) for index in usable]
        for rows, samples in alike(frames):
            own = [frames[row] for row in rows]
            found = self._results(samples, own)
            if jammed := [index for index, result in enumerate(found) if result.modulation == JAMMED]:
                cleaned, kinds = without_jammer(samples[jammed])
                again = self._results(cleaned, [own[index] for index in jammed])
                for index, result, kind in zip(jammed, again, kinds, strict=True):
                    beaten = result.modulation not in (JAMMED, UNKNOWN)
                    found[index] = (
                        replace(result, jammer=KINDS[kind]) if beaten else replace(found[index], modulation=UNKNOWN)
                    )
            for row, result in zip(rows, found, strict=True):
                results[usable[row]] = result
        return results

    def _results(self, samples: Complex64Array, frames: Sequence[Frame]) -> list[Modulation]:
        analysis = analyse(samples)
        return [
            Modulation(name, **estimates(analysis, row, frame, name)._asdict())
            for row, (name, frame) in enumerate(zip(self.name(analysis.features), frames, strict=True))
        ]

    def describe(
        self, content: Recording | CutBursts, advance: Progress | None = None, watch: Watch = WHOLE_BAND
    ) -> Iterator[ModulationDecision]:
        """Each burst of a file, as users see it."""
        for candidates in bursts_to_describe(content, watch, advance):
            yield from described(candidates, self.analyse([burst.body for burst in candidates.bursts]))
