"""The inference process: windows in, features out. A fault ends it, and the node starts another."""

import io
import logging

from msgspec import Struct

from ...models.bundle import Bundle
from ...models.classifier import burst_features
from ...models.network.engines import Device, open_engine
from ...signals.errors import InputError
from ...signals.profile import Windows
from ..runtime.encoding import decoder
from ..runtime.pipes import Parent


class Load(Struct):
    bundle: bytes
    device: Device


class Loaded(Struct):
    device: str = ""
    error: str | None = None


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    parent, requests = Parent(), decoder(tuple[str, Windows])
    load = parent.receive(decoder(Load))
    try:
        kinds = Bundle.read(io.BytesIO(load.bundle)).kinds
        engines = {kind.windowing.key: open_engine(kind, load.device) for kind in kinds}
    except InputError as error:
        return parent.send(Loaded(error=str(error)))
    del load, kinds
    parent.send(Loaded(max(engine.device for engine in engines.values())))  # "cuda" if any is there
    while True:
        model, windows = parent.receive(requests)
        parent.send(burst_features(engines[model], windows))


if __name__ == "__main__":
    main()
