"""What the channel and the receiver add. Neither depends on which transmitter is heard."""

import numpy as np

ECHO_TAPS = 6


def complex_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Circular Gaussian noise of unit power."""
    return rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0] * np.float32(np.sqrt(0.5))


def through_channel(
    signal: np.ndarray, echo_power: float, day: int, receiver: int, rng: np.random.Generator
) -> np.ndarray:
    """Random phase, and echoes that belong to the room on that day, with a part that changes from burst to burst."""
    decay = np.exp(-np.arange(ECHO_TAPS) / 1.25)  # 50 ns at 25 MS/s
    room = complex_noise(np.random.default_rng([2, day, receiver]), (ECHO_TAPS,))
    echoes = (room + 0.3 * complex_noise(rng, (len(signal), ECHO_TAPS))) * np.sqrt(echo_power * decay / decay.sum())
    heard = signal.copy()
    for delay in range(1, ECHO_TAPS + 1 if echo_power else 1):
        heard[:, delay:] += echoes[:, delay - 1, None] * signal[:, :-delay]
    gain = np.sqrt(1 + (np.abs(echoes) ** 2).sum(axis=1, keepdims=True))
    return heard / gain * np.exp(2j * np.pi * rng.random((len(signal), 1)))


def through_receiver(signal: np.ndarray, rate_hz: float, centre_hz: float, receiver: int) -> np.ndarray:
    """A calibrated SDR: tuning within 1 ppm, image under -43 dB, DC under -43 dBc and slight compression."""
    d = np.random.default_rng([3, receiver]).uniform(-1, 1, 6)
    signal = signal * np.exp(2j * np.pi * 1e-6 * d[0] * centre_hz / rate_hz * np.arange(signal.shape[1]))
    signal = signal * (1 - 0.001 * (1 + d[1]) * np.abs(signal) ** 2)
    return signal + 0.005 * complex(d[2], d[3]) * signal.conj() + 0.005 * complex(d[4], d[5])
