"""The loop over the files of a command, and the account of what it passed over."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import typer

from .output import STDIN, Progress, note

if TYPE_CHECKING:
    from ..signals.formats.names import Hints
    from ..signals.formats.problems import Problems
    from ..signals.formats.recording import CutBursts, Recording
    from ..signals.frontend import Watch

PARTLY_DONE = 3  # the exit status; 1 is a failure, and 2 a mistake in the arguments

Result = TypeVar("Result")
Reader = Callable[["Recording | CutBursts", Callable[[int], None]], Iterable[Result]]


def one_line(message: object) -> str:
    """File names may hold anything, a terminal's control codes too."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in " ".join(str(message).split()))


@contextmanager
def passing_over() -> Iterator["Problems"]:
    """As tar and grep do: finish the rest, name what could not be read, and do not exit with 0."""
    from ..signals.formats.problems import Problems

    problems = Problems()
    try:
        yield problems
    finally:
        tell(problems)
    if problems.failed:
        raise typer.Exit(PARTLY_DONE)


def tell(problems: "Problems") -> None:
    """Print what has not been printed yet."""
    for line in (*problems.remarks, *(f"passed over {error}" for error in problems.errors)):
        note(one_line(line))
    problems.remarks, problems.errors = [], []


def each_file(
    files: list[Path],
    hints: "Hints",
    read: Reader[Result],
    problems: "Problems",
    watch: "Watch | None" = None,
    after: Callable[[Path, list[Result]], None] | None = None,
) -> Iterator[tuple[str, Result]]:
    """What `read` finds in each recording, with the file's name. Captures that `watch` refuses are passed over.

    `after` is given each file that was read to its end, with all that was found in it.
    """
    from ..signals.formats.files import distinct, open_file
    from ..signals.formats.pipe import read_standard_input
    from ..signals.formats.problems import readable
    from ..signals.formats.recording import Recording

    anything_read = False
    for path in distinct(files, hints):
        with problems.attempt(path):
            name, results = readable(path), list[Result]()
            content = read_standard_input(hints) if name == STDIN else open_file(path, hints)
            if isinstance(content, Recording):
                problems.remark(path, *content.remarks)
                content = content.within(watch.check, path, problems) if watch else content
            with Progress(path.name, len(content)) as progress:
                for result in read(content, progress.advance):
                    anything_read = True
                    if after:
                        results.append(result)
                    yield name, result
            anything_read = True
            if after:
                after(path, results)
    problems.require(anything_read)
