"""Timing a radio's samples, since a driver may report a rate that it does not deliver."""

WINDOW_S = 1.0
TOLERANCE = 0.03  # under the 4% between 2.4 and 2.5 MS/s
JITTER_S = 0.15  # a busy host can delay even the best delivery of a window
WRONG_RATE = "the radio's sample rate is wrong"


class RateMeter:
    """Measures the rate between the least delayed deliveries of successive windows, which buffers disturb least.

    A rate is set when the radio is opened. So once the clock has borne it out, later stalls do not count against it.
    """

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz, self._count, self._confirmed = rate_hz, 0, False
        self._ahead_s = 0.0  # of the samples over the clock
        self.measured_hz: float | None = None
        self.restart()

    def restart(self) -> None:
        """Samples were lost, so the count so far says nothing."""
        self._deliveries: list[tuple[float, int]] = []  # of this window: when, and the count by then
        self._anchor: tuple[float, int] | None = None

    def add(self, count: int, now_s: float) -> None:
        self._count += count
        self._deliveries.append((now_s, self._count))
        if now_s - self._deliveries[0][0] < WINDOW_S:
            return
        later = [delivery for delivery in self._deliveries if delivery[0] >= self._deliveries[0][0] + WINDOW_S / 2]
        at_s, total = min(later, key=lambda delivery: delivery[0] - delivery[1] / self._rate_hz)
        self._deliveries = self._deliveries[-1:]
        if self._anchor:
            elapsed_s, heard = at_s - self._anchor[0], total - self._anchor[1]
            self.measured_hz = heard / elapsed_s
            self._ahead_s += heard / self._rate_hz - elapsed_s
            self._confirmed |= abs(self.measured_hz / self._rate_hz - 1) < TOLERANCE
        self._anchor = at_s, total

    @property
    def complaint(self) -> str | None:
        if self._confirmed or abs(self._ahead_s) < JITTER_S:
            return None
        return (
            f"the radio is set to {self._rate_hz:,.0f} S/s, but its samples come"
            f" {'faster' if self._ahead_s > 0 else 'slower'} than that by the clock;"
            " give a rate= that the radio and its connection can deliver"
        )
