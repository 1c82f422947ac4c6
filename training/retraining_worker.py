"""The process that retrains for a service. It yields to all else, and ends when its standard input closes.

Messages are MessagePack, each led by its length. For each kind come a bundle with the number of epochs; then pairs of
a template's id, or nil for a stranger, and its bursts; then nil. The answer is a better bundle or nil, and the figures.
"""

import contextlib
import io
import os
import queue
import threading
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import msgpack

from ..signals.detection.burst import Burst

LENGTH_BYTES = 4


def _read(messages: "queue.Queue[bytes]") -> None:
    with open(0, "rb", closefd=False) as pipe:
        while size := int.from_bytes(pipe.read(LENGTH_BYTES), "little"):
            if len(message := pipe.read(size)) == size:
                messages.put(message)
    os._exit(0)


def _samples(_: type, fields: Any) -> np.ndarray:
    return np.frombuffer(fields[-1], np.complex64)


def main() -> None:
    os.nice(19)
    os.setpgid(0, 0)  # Ctrl-C is for the service. A new session would do too, but Linux gives each an even share of CPU
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # if memory runs out, this goes before the service
    output, messages = os.fdopen(os.dup(1), "wb"), queue.Queue[bytes](1)
    os.dup2(2, 1)
    threading.Thread(target=_read, args=(messages,), daemon=True).start()

    from ..models.bundle import Bundle
    from .retraining import retrained

    senders = msgpack.Decoder(tuple[str | None, list[Burst]] | None, dec_hook=_samples)
    while True:
        content, epochs = msgpack.decode(messages.get())
        (old,) = Bundle.read(io.BytesIO(content)).kinds
        new, result = retrained(old, iter(lambda: senders.decode(messages.get()), None), epochs)
        answer = msgpack.encode((new and Bundle((new,)).to_bytes(), result))
        output.write(len(answer).to_bytes(LENGTH_BYTES, "little") + answer)
        output.flush()


if __name__ == "__main__":
    main()
