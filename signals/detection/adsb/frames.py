"""The frame: its chips, its checksum, and reading it from sample magnitudes."""

from functools import cache

import numpy as np

from ...arrays import BoolArray, FloatArray, IntArray
from ...errors import InputError

CHIP_S = 0.5e-6
BITS = 112
PREAMBLE = np.array([1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0])
CHIPS = len(PREAMBLE) + 2 * BITS
FRAME_S = CHIPS * CHIP_S
MIN_RATE_HZ, MAX_RATE_HZ = 2e6, 64e6
_GENERATOR = 0x1FFF409


def require_adsb_rate(rate_hz: float | None) -> float:
    if rate_hz is None or not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise InputError("ADS-B needs a known sample rate of 2 to 64 MS/s")
    return rate_hz


@cache
def _parity_matrix() -> FloatArray:
    """Row k is the remainder that bit k alone leaves."""
    remainders = [1]
    for _ in range(BITS - 1):
        shifted = remainders[-1] << 1
        remainders.append(shifted ^ _GENERATOR if shifted >> 24 else shifted)
    return (np.array(remainders[::-1])[:, None] >> np.arange(23, -1, -1) & 1).astype(np.float32)


def syndromes(bits: IntArray | BoolArray) -> IntArray:
    """All zero for a sound frame. Shapes: (frames, BITS) -> (frames, 24)."""
    return (bits.astype(np.float32) @ _parity_matrix()).astype(int) & 1


def build(addresses: IntArray, data: IntArray) -> IntArray:
    """Extended squitters. Shapes: (frames,), (frames, 56) -> (frames, BITS)."""
    bits = np.zeros((len(data), BITS), int)
    bits[:, :8] = [1, 0, 0, 0, 1, 1, 0, 1]
    bits[:, 8:32] = addresses[:, None] >> np.arange(23, -1, -1) & 1
    bits[:, 32:88] = data
    bits[:, 88:] = syndromes(bits)
    return bits


def address_of(bits: BoolArray) -> str | None:
    """The address that the frame's transmitter claims as its own, if any.

    In DF 18 the control field says whose it is. With 0 it is the sender's ICAO address. With 1 it is the sender's, from
    another address space, and is marked with a tilde as in dump1090. With 2 to 6 a ground station is speaking of other
    traffic (TIS-B and ADS-R), and 7 is reserved.
    """
    header, *address = np.packbits(bits[:32]).tobytes()
    control = header & 7 if header >> 3 == 18 else 0
    return None if control > 1 else "~" * control + bytes(address).hex().upper()


def chips_of(bits: IntArray | BoolArray) -> IntArray:
    ones = bits.astype(int)
    return np.hstack([np.tile(PREAMBLE, (len(bits), 1)), np.stack([ones, 1 - ones], axis=2).reshape(len(bits), -1)])


def chip_levels(magnitudes: FloatArray, starts: FloatArray, per_chip: float, count: int = CHIPS) -> FloatArray:
    """The magnitude at the middle of each chip, for frames at fractional `starts`. Shape: (starts, count)."""
    firsts = np.floor(starts)
    middles = (starts - firsts).astype(np.float32)[:, None] + (np.arange(count, dtype=np.float32) + 0.5) * np.float32(
        per_chip
    )
    floors = np.floor(middles)
    middles -= floors
    whole = floors.astype(np.intp) + firsts.astype(np.intp)[:, None]
    before = magnitudes.take(whole, mode="clip")
    return before + (magnitudes[1:].take(whole, mode="clip") - before) * middles


def smoothed(magnitudes: FloatArray, per_chip: float) -> FloatArray:
    """Averages over most of a chip, where a chip has several samples."""
    width = int(per_chip * 0.4) * 2 + 1
    return np.convolve(magnitudes, np.ones(width, np.float32) / width, "same") if width > 1 else magnitudes


def decode(levels: FloatArray) -> tuple[BoolArray, BoolArray, FloatArray]:
    """Bits, whether they make a sound extended squitter, and how cleanly they were read."""
    first, second = levels[:, len(PREAMBLE) :: 2], levels[:, len(PREAMBLE) + 1 :: 2]
    bits = first > second
    sound = _is_squitter(bits)
    # Sampled between chips, each leaks into the next. Knowing the bit before takes that out.
    retry = np.flatnonzero(~sound & (bits[:, 0] | ~bits[:, 1]))
    if len(retry):
        preamble = levels[retry, : len(PREAMBLE)]
        before = np.maximum(preamble[:, [3, 10]].mean(axis=1) - preamble[:, 11:15].mean(axis=1), 0)
        after = np.maximum(preamble[:, 6] - preamble[:, 11:15].mean(axis=1), 0)
        again, previous = np.zeros((BITS, len(retry)), bool), np.ones(len(retry), bool)
        lead = (first[retry] - second[retry] + ((after - before) / 2)[:, None]).T.copy()
        after_one, after_zero = lead > -before / 2, lead > before / 2
        for bit in range(BITS):
            previous = again[bit] = after_zero[bit] | (after_one[bit] & previous)
        mended = _is_squitter(again.T)
        bits[retry[mended]], sound[retry[mended]] = again.T[mended], True
    return bits, sound, np.abs(first - second).sum(axis=1)


def _is_squitter(bits: BoolArray) -> BoolArray:
    downlink_format = bits[:, :5] @ [16, 8, 4, 2, 1]
    return ((downlink_format == 17) | (downlink_format == 18)) & ~syndromes(bits).any(axis=1)
