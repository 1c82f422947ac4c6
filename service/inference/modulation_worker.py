"""The process that says what kind of signal bursts are. It yields to the ones that decide."""

import os
from pathlib import Path

from ...models.modulation import ModulationModel
from ...signals.arrays import Complex64Array
from ..runtime.encoding import decoder
from ..runtime.pipes import Parent


def main() -> None:
    os.nice(5)
    parent, requests = Parent(), decoder(list[Complex64Array])
    path = parent.receive(decoder(bytes))
    model = ModulationModel.load(Path(os.fsdecode(path)) if path else None)
    while True:
        parent.send(model.analyse(parent.receive(requests)))


if __name__ == "__main__":
    main()
