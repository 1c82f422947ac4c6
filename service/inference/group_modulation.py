"""Giving each unknown group its modulation and symbol rate, in the background."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import NoReturn

from ...models.modulation_results import Modulation, consensus
from ...models.tracking.group import Group
from ...signals.channel import without_neighbours
from ..runtime.errors import StoreError, WorkerLostError
from ..state.groups import Groups
from .modulation import ModulationAnalyser

EXAMPLES = 5  # vote on an established group
IDLE_S = 0.1
PENDING_PAUSE = 20  # times the work: most pending groups are known emitters' outliers, and come in floods


async def describe_groups(groups: Groups, analyser: ModulationAnalyser, announce: Callable[[Group], None]) -> NoReturn:
    """A group is described once while it is pending, and for good when it is established, which announces its alert."""
    pending_at = 0.0
    while True:
        listed = groups.all()
        if group := next((group for group in listed if group.state != "pending" and not group.described), None):
            await _describe(group, EXAMPLES, groups, analyser)
            group.described = True
            announce(group)
        elif time.monotonic() >= pending_at and (new := [group for group in listed if group.modulation is None]):
            started = time.monotonic()
            await _describe(max(new, key=lambda group: group.bursts), 1, groups, analyser)
            await asyncio.sleep(0)
            pending_at = time.monotonic() + min(1, PENDING_PAUSE * (time.monotonic() - started))
        else:
            await asyncio.sleep(IDLE_S)


async def _describe(group: Group, most: int, groups: Groups, analyser: ModulationAnalyser) -> None:
    examples, results = [], []
    with contextlib.suppress(WorkerLostError, StoreError):
        if examples := groups.examples(group, most):
            results = await analyser.analyse(await asyncio.to_thread(list, map(without_neighbours, examples)))
    result, rate_hz, group.confidence = Modulation(), None, None
    if results:
        typical, group.confidence = consensus(results)
        result, rate_hz = results[typical], examples[typical].band.rate_hz
    group.modulation, group.symbol_rate = result.modulation, result.symbol_rate
    group.coding, group.spreading_factor = result.coding, result.spreading_factor
    in_units = result.in_units(rate_hz)
    for name in ("symbol_rate_hz", "pulse_widths_us", "gap_widths_us", "subcarrier_spacing_hz"):
        setattr(group, name, in_units[name])
    swept = result.modulation == "lora" and rate_hz and result.bandwidth
    group.sweep_bandwidth_hz = round(swept * rate_hz, 1) if swept and rate_hz else None
    groups.note_changed(group)
