"""Saving a model where a file already lies."""

from itertools import count
from pathlib import Path

from ..signals.errors import InputError
from ..signals.formats.writing import locked, require_replaceable, write_whole
from .bundle import Bundle

# By their first bytes, so that a damaged model, or one from a later release, is still known for what it is.
_BUNDLE = rb"PK\x03\x04.{26}(manifest\.json|model\.onnx|(weights|self_test|gallery)\.safetensors)"
_MODULATION_MODEL = rb'.{8}\{".*"svm\.'


def require_place_for_bundle(path: Path) -> None:
    require_replaceable(path, "bundle", _BUNDLE)


def require_place_for_modulation_model(path: Path) -> None:
    require_replaceable(path, "modulation model", _MODULATION_MODEL)


def replace_bundle(path: Path, bundle: Bundle, like: Path | None = None) -> Path | None:
    """Save `bundle`. One that it replaces is kept beside it if training could not make it again; returns where."""
    content, kept = bundle.to_bytes(), None
    with locked(path):
        require_place_for_bundle(path)
        if path.is_file() and (old := path.read_bytes()) not in (b"", content) and not _is_as_trained(path):
            names = (path.with_name(f"{path.stem}.replaced-{number}{path.suffix}") for number in count(1))
            kept = next(name for name in names if not name.exists() and not name.is_symlink())
            write_whole(kept, old, like=path)
        write_whole(path, content, like)
    return kept


def _is_as_trained(path: Path) -> bool:
    try:
        galleries = [kind.gallery for kind in Bundle.load(path).kinds]
    except InputError:
        return False
    return not any(gallery.names for gallery in galleries) or all(
        gallery.version == 1 and (gallery.centroids == gallery.anchors).all() for gallery in galleries
    )
