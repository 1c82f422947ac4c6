"""Trained modules as a bundle."""

import copy
import hashlib
import logging
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

from ..models.bundle import Bundle, Kind, name_of
from ..models.network.fingerprinter import Fingerprinter, as_tensor
from ..models.overwriting import replace_bundle
from ..signals.errors import InputError
from ..signals.kinds import Scope
from .dataset import Dataset
from .default_method import ROUNDS
from .kinds import KindData
from .loop import Run
from .psgrnn.method import Recipe
from .trainer import Trained, train, without_strays

SELF_TEST_WINDOWS = 16


def to_onnx(module: Fingerprinter) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    example = torch.randn(3, module.reference.window, 2)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module,
            (example,),
            input_names=["windows"],
            output_names=["features"],
            dynamic_shapes=({0: torch.export.Dim("batch")},),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, which name the trainer's files
    return model.SerializeToString()


def to_kind(trained: Trained, scope: Scope | None = None) -> Kind:
    module = copy.deepcopy(trained.module).cpu().eval()
    samples = trained.data.windows.samples
    windows = samples[np.linspace(0, len(samples) - 1, SELF_TEST_WINDOWS).astype(int)]
    with torch.no_grad():
        features = module(as_tensor(windows)).numpy()
    return Kind(
        trained.data.profile,
        trained.data.band,
        module.describe(),
        safetensors.numpy.save(module.weights()),
        to_onnx(module),
        {"windows": windows.view(np.float32), "features": features},
        trained.gallery,
        trained.report,
        scope.name if scope else name_of(trained.data.profile, trained.data.band),
        scope,
    )


def _has_emitters(data: Dataset, device: str) -> bool:
    try:
        return bool(without_strays(data, device))
    except InputError:
        return False


def train_bundle(
    datasets: Sequence[KindData],
    out: Path,
    run: Run,
    false_unknown_rate: float,
    paper: Recipe | None,
    epochs: int | None,
    keep_emitters: bool,
) -> tuple[Bundle, Path | None]:
    """Train and save. Also returns where the bundle that was at `out` is kept, if it held enrolments or edits.

    Checkpoints lie beside `out` until then, under a name that only the same run would give.
    """
    checkpoints, kinds = out.with_name(f".{out.name}.resume"), list[Kind]()
    if len(datasets) > 1:  # a kind with too few usable bursts must not cost the others their training
        datasets = [each for each in datasets if _has_emitters(each.data, run.device)] or datasets[:1]
    for data, scope in datasets:
        identity = hashlib.sha256(np.ascontiguousarray(data.windows.samples).data)
        identity.update(repr((data.emitters.tolist(), data.profile, run.seed, run.device, paper, epochs)).encode())
        resumable = replace(run, checkpoint=checkpoints / identity.hexdigest()[:16])
        kind = to_kind(train(data, resumable, false_unknown_rate, paper, epochs or ROUNDS), scope)
        if not keep_emitters:
            kind = replace(kind, gallery=kind.gallery.keeping([False] * len(kind.gallery.names)))
        if namesakes := sum(other.name.startswith(kind.name) for other in kinds):
            kind = replace(kind, name=f"{kind.name} ({namesakes + 1})")
        kinds.append(kind)
    bundle = Bundle(tuple(kinds))
    kept = replace_bundle(out, bundle)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return bundle, kept
