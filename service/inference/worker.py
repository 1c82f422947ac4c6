"""The inference process: windows in, features out. A fault ends it, and the service starts another."""

import io

from ...models.bundle import Bundle
from ...models.classifier import burst_features
from ...models.network.engines import choose_device, open_engine
from ...signals.allocator import reuse_freed_memory
from ...signals.errors import InputError
from ...signals.profile import Windows
from ..runtime.pipes import ParentLink, pack


def main() -> None:
    reuse_freed_memory()
    link = ParentLink()
    header, (bundle,) = link.receive()
    try:
        device = choose_device(header["device"])
        engine = open_engine(Bundle.read(io.BytesIO(bundle.data)), device)
    except InputError as error:
        link.send(pack({"error": str(error)}))
        return
    link.send(pack({"device": device}))
    while True:
        samples, counts = link.receive().arrays
        link.send(pack({}, [burst_features(engine, Windows(samples, counts, []))]))


if __name__ == "__main__":
    main()
