"""What every training loop shares: progress, and resuming after an interruption."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

SAVE_EVERY_S = 10.0


@dataclass
class Run:
    """One training run. With a `checkpoint` folder, a run that starts again continues where it was stopped."""

    seed: int = 0
    device: str = "cpu"
    checkpoint: Path | None = None
    progress: Callable[[str, int, int], None] = lambda stage, done, total: None
    curves: dict[str, list[float]] = field(default_factory=dict)

    def rounds(self, stage: str, total: int, *stateful: Any) -> Iterator[int]:
        """Count rounds of work on modules and optimisers. Each round is seeded, so resuming changes nothing."""
        path = self.checkpoint / f"{stage}.pt" if self.checkpoint else None
        first = 0
        if path and path.exists():
            first, states, self.curves = torch.load(path, self.device, weights_only=True)
            for part, state in zip(stateful, states, strict=True):
                part.load_state_dict(state)
        save_at = time.monotonic() + SAVE_EVERY_S
        for index in range(first, total):
            torch.manual_seed(self.seed * 1_000_003 + index)
            yield index
            self.progress(stage, index + 1, total)
            if path and ((started := time.monotonic()) >= save_at or index + 1 == total):
                path.parent.mkdir(parents=True, exist_ok=True)
                torch.save((index + 1, [part.state_dict() for part in stateful], self.curves), path.with_suffix(".new"))
                path.with_suffix(".new").replace(path)
                # A large model is saved less often, so that saving stays a small part of the run.
                save_at = time.monotonic() + max(SAVE_EVERY_S, 20 * (time.monotonic() - started))

    def record(self, curve: str, value: float) -> None:
        self.curves.setdefault(curve, []).append(value)

    def mixed_precision(self) -> torch.autocast:
        native = self.device == "cuda" or bool(getattr(torch.cpu, "get_capabilities", dict)().get("avx512_bf16"))
        return torch.autocast(self.device, torch.bfloat16, enabled=native)
