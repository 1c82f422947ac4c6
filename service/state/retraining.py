"""Retraining a bundle from the kept bursts in another process, and swapping it in where it does better."""

import asyncio
import io
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NoReturn

from ...models.bundle import Bundle, Kind
from ...signals.errors import InputError, require_extra
from ..pipeline import Pipeline
from ..runtime.encoding import decoder
from ..runtime.errors import ConflictError, StoreError, WorkerLostError
from ..runtime.supervisor import Child
from .enrolment import Enrolment
from .groups import Groups
from .keeper import Keeper

WORKER = f"{__name__.rsplit('.', 3)[0]}.training.retraining_worker"
MIN_BURSTS = 8  # of one emitter at least, so that there are some to train on and some to hold out
STRANGERS = ("alerting", "dismissed", "background")  # the states of groups that are nobody's
MAX_GROUPS = 64  # of a kind
LISTED = 3

_ANSWER = decoder(tuple[bytes | None, dict[str, Any]])

log = logging.getLogger(__name__)


class Retraining:
    """A new gallery has the ids of the running one, which carries names, merges and history over."""

    def __init__(
        self,
        enrolment: Enrolment,
        groups: Groups,
        keeper: Keeper,
        swap: Callable[[Bundle, str, Bundle], Awaitable[None]],
    ) -> None:
        self._enrolment, self._groups, self._keeper, self._swap = enrolment, groups, keeper, swap
        self._requests = asyncio.Queue[tuple[str, Bundle, Bundle, int | None]]()
        self.status: dict[str, Any] = {"state": "idle", "message": "", "name": None, "kinds": []}

    def begin(self, pipeline: Pipeline, name: str, epochs: int | None) -> None:
        require_extra("train", "torch", "onnxscript")
        if self.status["state"] == "running":
            raise ConflictError("retraining is already running")
        edited = pipeline.current_bundle(name)
        kinds = [kind for kind in edited.kinds if kind.gallery.ids] or edited.kinds[:1]
        obstacles = list(map(self._obstacle, kinds))
        if all(obstacles):
            raise ConflictError("; ".join(dict.fromkeys(obstacles)))
        self.status = {"state": "running", "message": "", "name": name, "kinds": []}
        self._requests.put_nowait((name, pipeline.bundles[name], edited, epochs))

    def _obstacle(self, kind: Kind) -> str:
        """Why it cannot be retrained, if so. A new network can know an emitter only from its bursts."""
        if kind.profile.reads_ids:
            return "ADS-B is not retrained, as its model must fit aircraft that it has never heard"
        counts = list(map(self._keeper.count_of_template, kind.gallery.ids))
        if max(counts, default=0) < MIN_BURSTS:
            return f"no emitter has {MIN_BURSTS} kept bursts yet"
        if unheard := [repr(name) for name, count in zip(kind.gallery.names, counts, strict=True) if not count]:
            names = ", ".join(unheard[:LISTED]) + f" and {len(unheard) - LISTED} more" * (len(unheard) > LISTED)
            return f"a new model would lose {names}, with no burst kept yet; wait, or remove what has gone for good"
        return ""

    async def run(self) -> NoReturn:
        while True:
            request = await self._requests.get()
            try:
                state, message = await self._retrain(*request)
            except (InputError, StoreError, OSError) as error:
                state, message = "failed", str(error)
            except WorkerLostError:
                state, message = "failed", "a process ended early, perhaps for lack of memory; see the service's log"
            except Exception:  # the service goes on with the model that it has
                log.exception("retraining failed")
                state, message = "failed", "see the service's log"
            self.status |= {"state": state, "message": message}
            log.log(logging.WARNING if state == "failed" else logging.INFO, "retraining: %s; %s", state, message)

    async def _retrain(self, name: str, running: Bundle, edited: Bundle, epochs: int | None) -> tuple[str, str]:
        obstacles = {index: self._obstacle(kind) for index, kind in enumerate(edited.kinds) if kind.gallery.ids}
        chosen = [index for index, obstacle in obstacles.items() if not obstacle]
        pipe, env = asyncio.subprocess.PIPE, {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
        command = sys.executable, "-P", "-m", WORKER
        child = Child(await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, env=env))
        kinds, results = list(running.kinds), list[dict[str, Any]]()
        try:
            for index, obstacle in obstacles.items():
                result = {"swapped": False, "message": obstacle, "old": None, "new": None}
                if not obstacle:
                    self.status["message"] = f"{edited.kinds[index].name}, {chosen.index(index) + 1} of {len(chosen)}"
                    for message in self._messages(running.kinds[index], edited.kinds[index], epochs):
                        child.send(message)
                        await child.drain()
                    content, result = await child.receive(_ANSWER)
                    if content:
                        (kinds[index],) = (await asyncio.to_thread(Bundle.read, io.BytesIO(content))).kinds
                results.append({"kind": edited.kinds[index].name, **result})
        finally:
            await child.stop()
        if better := any(result["swapped"] for result in results):
            await self._swap(Bundle(tuple(kinds)), name, running)
        self.status["kinds"] = results
        lines = (f"{result['kind']}: " * (len(results) > 1) + result["message"] for result in results)
        return "swapped" if better else "kept", "; ".join(lines)

    def _messages(self, running: Kind, edited: Kind, epochs: int | None) -> Iterator[object]:
        """For the worker: the kind, each template's bursts, each group's, and the end."""
        yield Bundle((edited,)).to_bytes(), epochs
        rows, listed = set(running.gallery.ids), self._enrolment.listed()
        removed = (member for each in listed if each.removed for member in self._enrolment.members(each.id))
        restorable = [member.id for member in removed if rows & {member.id, *member.bundle_ids}]
        for key in dict.fromkeys([*edited.gallery.ids, *restorable]):
            yield key, self._keeper.of_templates([key])
        groups = [g for g in self._groups.all() if g.model == edited.windowing.key and g.state in STRANGERS]
        for group in sorted(groups, key=lambda group: -group.last_seen)[:MAX_GROUPS]:
            yield None, self._groups.examples(group)
        yield None
