"""The two JetStream work queues: bursts from sensors to workers, and decisions from workers to the service."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js.errors import NotFoundError, ServiceUnavailableError

from ..tasks import Job, together
from .broker import PATIENCE_S, RETRY_S

MAX_BYTES = 1 << 30
ACK_S = 5.0  # after this long without a sign of life, a message goes to another consumer
FETCH = 32  # messages; twice as many full ones would make the broker drop us as a slow consumer
FETCH_S = 0.1
CONSUMER = "shared"
_STORE_FAILED = 10077  # JetStream's code when a stream is full


class Queue:
    def __init__(self, client: Client, prefix: str, kind: Literal["bursts", "decisions"]) -> None:
        self._js = client.jetstream(timeout=PATIENCE_S)
        self._subject, self._stream = f"{prefix}.{kind}", f"{prefix}-{kind}"

    async def create(self) -> None:
        """One that exists is left as it is, since its operator may have resized or replicated it."""
        try:
            await self._js.stream_info(self._stream)
        except NotFoundError:
            # When full it refuses new messages, which then wait at their sender. It never drops one it has accepted.
            await self._js.add_stream(
                name=self._stream,
                subjects=[self._subject],
                retention=api.RetentionPolicy.WORK_QUEUE,
                discard=api.DiscardPolicy.NEW,
                max_bytes=MAX_BYTES,
            )
        try:
            await self._js.consumer_info(self._stream, CONSUMER)
        except NotFoundError:
            await self._js.add_consumer(
                self._stream, durable_name=CONSUMER, ack_wait=ACK_S, max_ack_pending=20_000, max_waiting=4096
            )

    async def waiting(self) -> int:
        return (await self._js.stream_info(self._stream)).state.messages

    async def publish(self, body: bytes) -> None:
        """Returns once the broker has stored it."""
        while True:
            try:
                await self._js.publish(self._subject, body)
                return
            except ServiceUnavailableError as error:
                if error.err_code != _STORE_FAILED:
                    raise
                await asyncio.sleep(RETRY_S)

    async def consume(self, handle: Callable[[Sequence[bytes]], Job]) -> None:
        """Messages are acknowledged once `handle` returns. Otherwise they come again."""
        subscription = await self._js.pull_subscribe_bind(CONSUMER, self._stream)

        while True:
            try:
                messages = await subscription.fetch(FETCH, FETCH_S)
            except (TimeoutError, nats.errors.TimeoutError):
                continue
            await together(handle([message.data for message in messages]), _hold(messages))
            for message in messages:
                await message.ack()


async def _hold(messages: list[Msg]) -> None:
    while True:
        await asyncio.sleep(ACK_S / 3)
        for message in messages:
            await message.in_progress()
