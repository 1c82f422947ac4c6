"""The command that adds emitters to a bundle."""

from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from . import options as opt
from .output import note
from .reading import each_file, passing_over
from .set_aside import note_replaced, note_set_aside

if TYPE_CHECKING:
    from ..signals.formats.recording import CutBursts, Recording


def enrol(
    bundle: opt.BundlePath,
    name: str,
    files: opt.Files,
    out: Annotated[Path | None, Option(metavar="BUNDLE", help="Write here, and leave the bundle as it is")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace an emitter of the same name")] = False,
    add: Annotated[bool, Option("--add", help="Add these bursts to the emitter of that name")] = False,
    band: opt.Limits = None,
    format: opt.Format = None,
    rate: opt.Rate = None,
    freq: opt.Freq = None,
) -> None:
    """Add an emitter to a bundle without retraining. Ten bursts are enough."""
    from ..models.bundle import Bundle, locate
    from ..models.classifier import Classifier, Measured, to_enrol
    from ..models.overwriting import replace_bundle, require_place_for_bundle
    from ..models.scoring.gallery import checked_name
    from ..models.tracking.edition import with_enrolled
    from ..signals.dominance import as_neighbour
    from ..signals.errors import InputError
    from ..signals.formats.names import Hints
    from ..signals.formats.writing import locked

    path, name, hints = locate(bundle), checked_name(name), Hints.typed(format, rate, freq)
    if path != bundle.expanduser() and not out:
        raise InputError("a shipped bundle is not changed in place; give --out")
    if add and replace:
        raise InputError("give either --add or --replace")

    def load() -> Bundle:
        loaded = Bundle.load(path)
        if name in loaded.names and not (replace or add):
            advice = "give --add to add these bursts to it, or --replace to enrol it afresh"
            raise InputError(f"the bundle already has an emitter called {name!r}; {advice}")
        if add and name not in loaded.names:
            raise InputError(f"the bundle has no emitter called {name!r}; leave out --add to enrol it")
        return loaded

    model = load()
    if out:
        require_place_for_bundle(out)
    classifier = Classifier(model, limits_hz=opt.limits(band))

    def read(content: "Recording | CutBursts", advance: Callable[[int], None]) -> Iterator[Measured]:
        for batch in classifier.windowing.batches(content, advance):
            for measured in Measured.among(classifier.decide(batch), batch.model):
                yield measured._replace(burst=measured.burst.without_samples())

    with passing_over() as problems:
        found = list(each_file(files, hints, read, problems, classifier.windowing.watch))
        kept, kind, rows = to_enrol([measured for _, measured in found])
        note_set_aside([(file, each.burst.start, as_neighbour(each.burst)) for file, each in compress(found, ~kept)])
        if out and not (out.exists() and out.samefile(path)):
            note_replaced(out, replace_bundle(out, model := with_enrolled(model, kind, name, rows, add), like=path))
        else:
            with locked(path):
                latest = load()  # another command may have changed it meanwhile
                if latest.model_version != model.model_version:
                    raise InputError(f"{path} was trained again meanwhile; enrol once more")
                (model := with_enrolled(latest, kind, name, rows, add)).save(path)
        used = next(each.gallery.counts[-1] for each in model.kinds if each.windowing.key == kind)
        note(f"{'added to' if add else 'enrolled'} {name} from {used} of {len(rows)} bursts")
