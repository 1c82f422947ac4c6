"""One long-lived rtl_433 process, which is given a burst at a time."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

import numpy as np
from msgspec import DecodeError, json

from ...signals.arrays import Complex64Array
from ...signals.errors import InputError

Reading = dict[str, Any]

ON_LEVEL = 0.5  # the amplitude that a burst must have while it is on
THRESHOLD_DB = -11.0  # a little over half of that. rtl_433's own threshold would follow the silence between bursts
BLOCK = 1 << 16  # samples; rtl_433 reads no less from a pipe
PAUSE_S = 0.102  # the longest gap within one of its packets is 0.1 s
MARKER_PAUSE_S = 0.012  # and between pulses as short as the marker's, 0.01 s
MARKER_NAME, MARKER_BITS, MARKER_UNIT_US = "end-of-burst", "1011001110001111010", 200
_OPENING = bytes(4 * 2048)  # rtl_433 ignores its first 1,024 samples
_MARKER_DECODER = (
    f"n={MARKER_NAME},m=OOK_PWM,s={MARKER_UNIT_US},l={3 * MARKER_UNIT_US},r={6 * MARKER_UNIT_US},"
    f"t={MARKER_UNIT_US // 2},bits={len(MARKER_BITS)},match={{{len(MARKER_BITS)}}}{int(MARKER_BITS + '0', 2):x}"
)


class Mode(NamedTuple):
    """What rtl_433 cannot change while it runs."""

    rate_hz: int
    fsk_detector: str


def _program() -> str:
    if not (program := shutil.which("rtl_433")):
        raise InputError("rtl_433 is not on the PATH; on Debian or Ubuntu run `apt install rtl-433`")
    return program


def _start(command: list[str]) -> subprocess.Popen[bytes]:
    """rtl_433 sets itself an alarm that would end it after 3 s without samples, so it inherits that signal blocked."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]) if os.name == "posix" else None
    try:
        # In a session of its own, so that Ctrl-C leaves it to read the last bursts.
        return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    except OSError as error:
        raise InputError(f"rtl_433 cannot be started: {error.strerror}") from error
    finally:
        if mask is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Rtl433:
    """rtl_433 says nothing of a burst that it cannot read, and its sample times lose precision within hours.

    So each burst is followed by a marker packet, which it always reads: all that comes before belongs to the burst.
    """

    def __init__(self, mode: Mode) -> None:
        options = ["-c", "0", "-s", str(mode.rate_hz), "-Y", mode.fsk_detector, "-Y", "magest"]
        options += ["-Y", f"level={THRESHOLD_DB}", "-X", _MARKER_DECODER, "-M", "time:off", "-F", "json"]
        self._process = _start([_program(), *options, "-r", "cs16:-"])
        units = np.concatenate([[1, 0] if bit == "1" else [1, 1, 1, 0] for bit in MARKER_BITS])
        marker = np.repeat(units, mode.rate_hz * MARKER_UNIT_US // 10**6) * np.complex64(ON_LEVEL)
        pauses = round(PAUSE_S * mode.rate_hz), round(MARKER_PAUSE_S * mode.rate_hz)
        self._ending = _cs16(np.pad(marker.astype(np.complex64), pauses))

    def read(self, samples: Complex64Array) -> list[Reading]:
        """Blocks until rtl_433 has answered, has ended, or is killed from another thread."""
        pipe, answers, readings = self._process.stdin, self._process.stdout, []
        assert pipe and answers
        data = b"".join((_OPENING, _cs16(samples), self._ending))
        with suppress(OSError):
            pipe.write(data + bytes(-len(data) % (4 * BLOCK)))
            pipe.flush()
            for line in answers:
                with suppress(DecodeError, UnicodeError):
                    reading = json.decode(line, type=Reading)
                    if reading.get("model") == MARKER_NAME:
                        return readings
                    readings += [reading] * ("model" in reading)
        raise InputError("rtl_433 has ended, and is restarted")

    def kill(self) -> None:
        """With its children, in case the program is a script that starts the real one."""
        if os.name == "posix" and self._process.returncode is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:
            pass


def _cs16(samples: Complex64Array) -> bytes:
    return np.clip(samples.view(np.float32) * np.float32(32767), -32767, 32767).astype("<i2").tobytes()
