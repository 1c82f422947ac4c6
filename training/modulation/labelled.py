"""A user's labelled recordings, or RadioML, as examples for the modulation SVM."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ...signals.arrays import Complex64Array
from ...signals.channel import without_neighbours
from ...signals.cyclic.framing import MIN_SAMPLES
from ...signals.errors import InputError
from ...signals.finding import find_bursts
from ...signals.formats.problems import STRICT, Problems
from ...signals.formats.recording import CutBursts
from ...signals.frontend import Watch
from ..dataset import Piece, named_bursts

MOST_BURSTS = 40_000  # the SVM's cost grows with the square of this


def class_name(label: str) -> str:
    """In lower case, with 16QAM and 4-PAM spelt as the shipped model does."""
    return re.sub(r"^(\d+)-?(qam|pam)$", r"\2\1", label.strip().lower()).replace("2-fsk", "2fsk")


def labelled_bursts(pieces: Sequence[Piece], problems: Problems = STRICT) -> Iterator[tuple[Complex64Array, str]]:
    """Each file gives an equal share at most, so that a large set is thinned evenly over its classes and SNRs."""
    most, taken = max(1, MOST_BURSTS // len(pieces)), Counter[int]()
    for index, piece in enumerate(pieces):
        with problems.attempt(piece.origin):
            if isinstance(piece.content, CutBursts):
                found = ((bursts, [piece.emitter] * len(bursts)) for bursts in find_bursts(piece.content))
            else:
                found = named_bursts(piece, Watch())
            for bursts, names in found:
                for burst, name in list(zip(bursts, names, strict=True))[: most - taken[index]]:
                    if burst.extent >= MIN_SAMPLES:
                        taken[index] += 1
                        yield without_neighbours(burst).body, class_name(name)
                if taken[index] == most:
                    break
    problems.require(taken)
    if not taken:
        raise InputError(f"no bursts of {MIN_SAMPLES} samples or more were found")
