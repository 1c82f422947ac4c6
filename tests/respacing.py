"""A real Oregon SL109H capture that carries another id, with the hardware's own pulses.

    samples = with_id(sample_format("cu8").decode(path.read_bytes()), 77)

The sensor codes each bit in the gap after a pulse: 2 ms for a 0 and 4 ms for a 1. A message has 38 bits, which begin
with a checksum of four and end with the id's eight. Only the quiet middle of a gap is lengthened or shortened.
"""

import numpy as np
from scipy import ndimage

RATE = 250e3
BITS = 38
ONE_S, BETWEEN_S = 0.003, 0.006  # a longer gap is a 1; and a still longer one lies between two messages


def with_id(samples, new_id, channel=None):
    """Every whole message gets the id, the channel if one is given, and the checksum that goes with it."""
    rises, falls = _pulses(samples)
    gaps = rises[1:] - falls[:-1]
    breaks = np.flatnonzero(gaps > BETWEEN_S * RATE)
    rows = [row[gaps[row] <= BETWEEN_S * RATE] for row in np.split(np.arange(len(gaps)), breaks)]
    rows = [row for row in rows if len(row) == BITS]
    assert rows, "the capture holds no whole SL109H message"
    bits = gaps > ONE_S * RATE
    used = np.concatenate(rows)
    step = round(np.median(gaps[used][bits[used]]) - np.median(gaps[used][~bits[used]]))
    pieces, done = [], 0
    for row in rows:
        for index in row[bits[row] != _message(bits[row], new_id, channel)]:
            middle = (falls[index] + rises[index + 1]) // 2
            if bits[index]:
                pieces.append(samples[done : middle - step // 2])
                done = middle - step // 2 + step
            else:  # the noise comes from the middle of the nearest longer gap
                longer = np.flatnonzero(bits)
                donor = longer[np.abs(longer - index).argmin()]
                pieces += [samples[done:middle], samples[(falls[donor] + rises[donor + 1] - step) // 2 :][:step]]
                done = middle
    return np.concatenate([*pieces, samples[done:]])


def _pulses(samples):
    envelope = ndimage.uniform_filter1d(np.abs(samples - samples.mean()), 24)
    on = envelope > (np.median(envelope) + np.quantile(envelope, 0.98)) / 2
    rises, falls = np.flatnonzero(np.diff(on, prepend=False, append=False)).reshape(-1, 2).T
    return rises[falls - rises > 60], falls[falls - rises > 60]


def _message(bits, new_id, channel):
    body = np.concatenate([_binary(channel % 3, 2) if channel else bits[4:6], bits[6:-8], _binary(new_id, 8)])
    checksum = (np.pad(body, (2, 0)).reshape(-1, 4) @ [8, 4, 2, 1]).sum() % 16
    return np.concatenate([_binary(checksum, 4), body])


def _binary(number, width):
    return (number >> np.arange(width)[::-1]) % 2 == 1
