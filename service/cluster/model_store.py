"""Where the service leaves its kinds and their galleries for the nodes: a JetStream object store."""

import asyncio
import io
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import msgpack
from nats.aio.client import Client
from nats.js import api
from nats.js.errors import NotFoundError
from nats.js.object_store import ObjectStore

from ...models.batch import Windowing
from ...models.bundle import Bundle, gallery_from_bytes, gallery_to_bytes
from ...models.scoring.gallery import Gallery
from ...models.sorter import Sorter
from ...signals.errors import InputError
from .broker import PATIENCE_S

SLOWEST_BYTES_PER_S = 100_000


class Edition(NamedTuple):
    kinds: tuple[Windowing, ...]
    gallery_digest: str | None


class ModelStore:
    """The galleries are written last and name their kinds, so one question tells a node of any change."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects

    @staticmethod
    async def open(client: Client, prefix: str, create: bool = False) -> "ModelStore":
        js = client.jetstream(timeout=PATIENCE_S)
        try:
            return ModelStore(await js.object_store(prefix))
        except NotFoundError:
            if create:
                return ModelStore(await js.create_object_store(prefix))
            raise InputError("no `emitterwatch serve --nats` has used this broker yet") from None

    async def put_bundle(self, bundle: Bundle) -> None:
        await self._objects.put("bundle", await asyncio.to_thread(bundle.to_bytes))

    async def put_galleries(self, sorter: Sorter, galleries: Mapping[str, Gallery]) -> None:
        meta = api.ObjectMeta(name="galleries", description=sorter.to_json().decode())
        content = msgpack.encode({model: gallery_to_bytes(gallery) for model, gallery in galleries.items()})
        await self._objects.put("galleries", content, meta)

    async def edition(self) -> Edition:
        return _edition(await self._objects.get_info("galleries"))

    async def galleries(self) -> tuple[Edition, dict[str, Gallery]]:
        info, content = await self._get("galleries")
        parts = msgpack.decode(content.getvalue(), type=dict[str, bytes])
        return _edition(info), {model: gallery_from_bytes(part) for model, part in parts.items()}

    async def bundle(self) -> Bundle:
        return Bundle.read((await self._get("bundle"))[1])

    async def _get(self, name: str) -> tuple[api.ObjectInfo, io.BytesIO]:
        size, content = (await self._objects.get_info(name)).size or 0, io.BytesIO()
        # Reading an object that is replaced meanwhile would never end.
        async with asyncio.timeout(3 + size / SLOWEST_BYTES_PER_S):
            return (await self._objects.get(name, content)).info, content


def _edition(info: api.ObjectInfo) -> Edition:
    return Edition(Sorter.from_json(info.description or "").kinds, info.digest)
