"""Whether an output's receiver can be reached."""

import logging

from .metrics import Metrics

log = logging.getLogger(__name__)


class Health:
    """A metric, and one line in the log for each change."""

    def __init__(self, output: str, address: str, metrics: Metrics) -> None:
        """`address` must hold no secret."""
        self._title, self._gauge = f"{output} at {address}", metrics.output_failing.labels(output)
        self.problem: str | None = None

    def note(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("%s: %s; trying again", self._title, problem)
        elif self.problem and not problem:
            log.info("%s works again", self._title)
        self.problem = problem
        self._gauge.set(bool(problem))
