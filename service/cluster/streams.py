"""The two JetStream work queues: bursts from sensors to workers, and decisions from workers to the service."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal, NoReturn

import nats.errors
from msgspec import json
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.js import api
from nats.js.errors import NotFoundError, ServiceUnavailableError

from ..runtime.server import Job
from .broker import MAX_MESSAGE_BYTES, PATIENCE_S, RETRY_S

MAX_BYTES = 1 << 30
ACK_S = 5.0  # after this long without a sign of life, a message goes to another consumer
PULL_MESSAGES = 64
PULL_BYTES = 2 * MAX_MESSAGE_BYTES  # a 4 Mbit/s link takes this in within ACK_S
PULL_S = 1.0
CONSUMER = "shared"
_STORE_FAILED = 10077  # JetStream's code when a stream is full


class Queue:
    def __init__(self, client: Client, prefix: str, kind: Literal["bursts", "decisions"]) -> None:
        self._client, self._js = client, client.jetstream(timeout=PATIENCE_S)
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
        """By the consumer's count: a broker that is killed can leave acknowledged messages in the stream."""
        consumer = await self._js.consumer_info(self._stream, CONSUMER)
        return (consumer.num_pending or 0) + (consumer.num_ack_pending or 0)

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

    async def consume(self, handle: Callable[[Sequence[bytes]], Job]) -> NoReturn:
        """Messages are acknowledged once `handle` returns. Otherwise they come again."""
        inbox = await self._client.subscribe(self._client.new_inbox())
        while True:
            messages = await self._pull(inbox, PULL_MESSAGES, no_wait=True)
            if messages := messages or await self._pull(inbox, 1, expires=int(PULL_S * 1e9)):
                async with asyncio.TaskGroup() as group:
                    holding = group.create_task(_hold(messages))
                    await handle([message.data for message in messages])
                    holding.cancel()
                for message in messages:
                    await message.ack()

    async def _pull(self, inbox: Subscription, most: int, **waiting: int) -> list[Msg]:
        """One pull, read to its end. The client's own `fetch` has no limit in bytes, and gives up on a pull that a
        slow link is still delivering, so that pulls pile up.
        """
        request = json.encode({"batch": most, "max_bytes": PULL_BYTES, **waiting})
        await self._client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{CONSUMER}", request, inbox.subject)
        messages: list[Msg] = []
        while len(messages) < most:
            message = await inbox.next_msg(PATIENCE_S)
            if not message.reply:  # a status, which ends the pull
                if (message.headers or {}).get("Status") == "503":
                    raise nats.errors.NoRespondersError
                break
            messages.append(message)
        return messages


async def _hold(messages: list[Msg]) -> None:
    while True:
        await asyncio.sleep(ACK_S / 3)
        for message in messages:
            await message.in_progress()
