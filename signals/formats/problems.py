"""Saying which input went wrong, and carrying on with the rest."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put the name of the input in front of any complaint about it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}") from error


def readable(name: object) -> str:
    """A file's name as text that can be stored and sent, even if its bytes are not UTF-8."""
    return str(name).encode(errors="replace").decode()


class Problems:
    """What a job over many files has passed over. A `strict` job stops at the first instead."""

    def __init__(self, strict: bool = False) -> None:
        self._strict = strict
        self.errors: list[InputError] = []  # each cost the job some samples
        self.remarks: list[str] = []  # these cost nothing
        self.failed: set[str] = set()

    @contextmanager
    def attempt(self, name: object) -> Iterator[None]:
        """Note a complaint about this input, and carry on after the block."""
        try:
            with naming(name):
                yield
        except InputError as error:
            if self._strict:
                raise
            self.errors.append(error)
            self.failed.add(str(name))

    def remark(self, name: object, *remarks: str) -> None:
        if not self._strict:
            self.remarks += [f"{name}: {remark}" for remark in remarks]

    def require(self, anything_read: object) -> None:
        """If nothing could be read, the job fails with one line: the first reason."""
        if self.errors and not anything_read:
            (first, *others), self.errors, self.remarks = self.errors, [], []
            more = f" (nor could {len(others)} more be read)" if others else ""
            raise type(first)(f"{first}{more}") from first


STRICT = Problems(strict=True)
