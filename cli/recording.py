"""The command that saves live bursts as training data."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as opt
from .output import note


class Decoder(StrEnum):
    rtl_433 = "rtl_433"
    adsb = "adsb"


def record(
    out: Path,
    source: Annotated[str, Option(metavar="URL", help=opt.SOURCE_HELP)],
    label: Annotated[
        str | None, Option(metavar="NAME", help="Of the dominant transmitter; neighbours are set aside")
    ] = None,
    label_with: Annotated[Decoder | None, Option(case_sensitive=False, help="A decoder names each sender")] = None,
    bursts: Annotated[int | None, Option(min=1, help="Stop after saving this many")] = None,
    seconds: Annotated[float | None, Option(min=0, help="Stop after this long")] = None,
    band: opt.Limits = None,
    packets: Annotated[bool, Option("--packets", hidden=True)] = False,
) -> None:
    """Save bursts as training data, until Ctrl-C. With no label, they are sorted into likely emitters."""
    import math
    import signal
    import threading
    import time

    from ..models.scoring.gallery import checked_name
    from ..service.ingest.reader import Reader
    from ..service.ingest.sources.url import SourceUrl
    from ..signals.errors import InputError
    from ..signals.frontend import Watch
    from . import labellers
    from .recorder import NEIGHBOURS, UNCONFIRMED, Labeller, Recorder, folder_name

    if label is not None and label_with:
        raise InputError("give --label or --label-with, not both")
    url = SourceUrl.parse(source) if label_with == "adsb" else SourceUrl.parse(source).with_usual_tuning()
    url.check(watch := Watch(adsb=label_with == "adsb", limits_hz=Watch.parse_limits(band) if band else None))
    decoder = labellers.Rtl433() if label_with == "rtl_433" else None
    unnamed = labellers.Unnamed(out)
    labeller: Labeller = unnamed
    if label is not None:
        name = checked_name(label)
        labeller = lambda burst: name  # noqa: E731
    elif label_with:
        labeller = decoder or (lambda burst: burst.claimed_id)

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    reader = Reader(url, watch)
    recorder = Recorder(out, reader, labeller, confirm=label_with == "rtl_433", one_sender=label is not None)
    until, told_at, told = time.monotonic() + (math.inf if seconds is None else seconds), 0.0, ""
    try:
        while not stopping.is_set() and time.monotonic() < until and not recorder.has(bursts):
            recorder.poll(bursts)
            news = reader.status.error if reader.status.state == "failed" else f"{recorder.saved.total()} bursts saved"
            if news != told and time.monotonic() > told_at + 1:
                note(told := news or "")
                told_at = time.monotonic()
            if reader.status.state == "finished":
                break
    finally:
        recorder.close(bursts)
        unnamed.join(recorder.saved)
        if decoder:
            decoder.close()
    if decoder and (skipped := decoder.status.counts["decoder_skipped"]):
        note(f"{skipped} bursts were not saved: {decoder.status.error}")
    for sender, count in sorted(recorder.saved.items()):
        if (out / folder_name(sender)).exists():
            note(f"{sender}: {count} bursts")
        else:
            note(f"{sender}: decoded only once, so it waits in {out / UNCONFIRMED} until it is heard again")
    for description, count in recorder.neighbours.most_common():
        note(f"set aside in {out / NEIGHBOURS}: {count} bursts of a neighbour at {description}")
    if not recorder.saved:
        raise InputError(reader.status.error or f"no bursts were saved; {recorder.skipped} were flawed or not decoded")
