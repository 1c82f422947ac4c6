"""Ways to name the sender of a burst without a model."""

import shutil
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from ..models.survey import Survey
from ..service.ingest.decoding import Decoding
from ..service.ingest.reader import Status
from ..signals.detection.burst import Burst

MAX_SORTED = 200


class Unnamed:
    """A new folder for each likely emitter that a survey finds.

    None joins a folder of an earlier run: two sensors of one model can lie closer than one of them drifts.
    """

    def __init__(self, out: Path) -> None:
        self._out, self._survey = out, Survey()
        self._folders: dict[int, str] = {}  # by group

    def __call__(self, burst: Burst) -> str | None:
        if not (group := self._survey.add(burst)):
            return None
        if group not in self._folders:
            inherited = (name for part, name in self._folders.items() if self._survey.group_of(part) == group)
            if name := next(inherited, None) or (len(self._folders) < MAX_SORTED and self._claim_folder()):
                self._folders[group] = name
        return self._folders.get(group)

    def join(self, saved: Counter[str]) -> None:
        """Join the folders, and the counts, of groups that turned out to be one. Call once all is saved."""
        for group, name in self._folders.items():
            into = self._folders.get(self._survey.group_of(group), name)
            if into != name and name in saved:
                # A crash in a move could part a SigMF pair.
                shutil.copytree(self._out / name, self._out / into, dirs_exist_ok=True)
                shutil.rmtree(self._out / name)
                saved[into] += saved.pop(name)

    def _claim_folder(self) -> str:
        self._out.mkdir(parents=True, exist_ok=True)
        numbers = count(1)
        while True:
            with suppress(FileExistsError):
                (folder := self._out / f"unnamed-{next(numbers)}").mkdir()
                return folder.name


class Rtl433:
    """The id that rtl_433 reads. It is fed with our own samples, since two programs cannot share a dongle."""

    def __init__(self) -> None:
        self.status = Status()
        self._decoding = Decoding[Burst](self.status, lossless=True)
        self._decoding.wait_until_started()

    def __call__(self, burst: Burst) -> str | None:
        self._decoding.add([(burst, burst)])
        self._decoding.take()
        return burst.claimed_id if burst.decoded else None

    def close(self) -> None:
        self._decoding.close()
