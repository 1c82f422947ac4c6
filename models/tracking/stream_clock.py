"""Time as the streams count it, since a file plays faster than real time."""

from math import isnan

from ...signals.detection.burst import Burst


class StreamClock:
    """Seconds that pass at least as fast as real ones, and as fast as the samples of any source."""

    def __init__(self) -> None:
        self.now_s, self._real_s = 1.0, 0.0
        self._latest: dict[str, tuple[float, float]] = {}  # each source's position, and this clock's time then

    def advance(self, real_s: float) -> None:
        self.now_s += max(real_s - (self._real_s or real_s), 0.0)
        self._real_s = real_s

    def note(self, source: str, burst: Burst) -> float:
        """The time of a burst."""
        if not isnan(position_s := burst.start * burst.duration_s / max(burst.length, 1)):
            earlier_s, then_s = self._latest.get(source, (position_s, self.now_s))
            self.now_s = max(self.now_s, then_s + position_s - earlier_s)
            self._latest[source] = position_s, self.now_s
        return self.now_s
