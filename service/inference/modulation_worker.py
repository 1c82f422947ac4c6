"""The process that says what kind of signal bursts are. It yields to the ones that decide."""

import os
from pathlib import Path

from ...models.modulation import ModulationModel
from ...signals.allocator import reuse_freed_memory
from ..runtime.pipes import ParentLink, pack


def main() -> None:
    reuse_freed_memory()
    os.nice(5)
    link = ParentLink()
    path = link.receive().header["model"]
    model = ModulationModel.load(path and Path(path))
    while True:
        link.send(pack({"results": model.analyse(link.receive().arrays)}))


if __name__ == "__main__":
    main()
