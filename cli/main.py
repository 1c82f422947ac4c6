"""The entry point."""

import os
import sys

import typer

from . import cluster, doctor, enrolling, evaluating, inspecting, learning, live, modulation, recording, surveying
from .reading import one_line

app = typer.Typer(
    help="Tell which known radio transmitter sent each burst, or that it is a stranger.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    live.demo,
    surveying.survey,
    recording.record,
    inspecting.detect,
    learning.simulate,
    learning.train,
    evaluating.evaluate,
    inspecting.classify,
    enrolling.enrol,
    modulation.modulation,
    modulation.train_modulation,
    live.serve,
    cluster.sensor,
    cluster.worker,
    doctor.doctor,
    learning.experiment,
):
    app.command()(command)


def main() -> None:
    # Our matrices are small, and BLAS threads that spin between them would starve the other workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ..signals.allocator import reuse_freed_memory
    from ..signals.errors import InputError

    reuse_freed_memory()
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"error: {one_line(error)}")


if __name__ == "__main__":
    main()
