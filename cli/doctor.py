"""Checking an installation."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

Check = tuple[str, bool, Callable[[], str]]  # what, whether it must pass, and how


def doctor(
    model: Annotated[Path | None, Option(metavar="BUNDLE", help="Check this bundle")] = None,
    source: Annotated[str | None, Option(metavar="URL", help="Listen to this source briefly")] = None,
    driver: Annotated[str | None, Option(help="List only this SoapySDR driver's devices")] = None,
    seconds: Annotated[float, Option(min=0.1, help="How long to listen")] = 3.0,
) -> None:
    """Check libraries, radios, the GPU, and a bundle against a source."""
    from ..signals.errors import InputError

    failed = False
    for what, vital, check in _checks(model, source, driver, seconds):
        try:
            print(f"ok    {what}: {check()}", flush=True)
        except InputError as error:
            print(f"{'FAIL' if vital else 'note'}  {what}: {error}", flush=True)
            failed |= vital
    raise Exit(failed)


def _checks(model: Path | None, source: str | None, driver: str | None, seconds: float) -> Iterator[Check]:
    from . import checks

    yield "base install", True, checks.base_install
    yield "service", False, checks.service
    yield "training", False, checks.training
    yield "GPU", False, checks.gpu
    yield "rtl_433", False, checks.rtl_433
    yield "radios", bool(driver), lambda: checks.radios(driver, source)
    if model:
        yield "bundle", True, lambda: checks.bundle(model)
    if source:
        yield "source", True, lambda: checks.source(source, model, seconds)
