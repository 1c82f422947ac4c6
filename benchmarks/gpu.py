"""The CUDA engine: parity with the CPU engine, and speed beside eager torch on the same card.

python benchmarks/gpu.py
"""

import sys

import numpy as np
import torch
from timing import best_seconds, row

from emitterwatch.models.network.engines import choose_device, open_engine, passes_self_test, torch_engine
from emitterwatch.models.network.fingerprinter import as_tensor
from emitterwatch.training.dataset import build_dataset
from emitterwatch.training.evaluation import evaluate
from emitterwatch.training.export import to_kind
from emitterwatch.training.loop import Run
from emitterwatch.training.simulated import simulated_pieces
from emitterwatch.training.trainer import train

MIN_AGREEMENT = 0.999


def check(preset):
    trained = train(build_dataset(simulated_pieces(preset, 1, test=False)), Run(device=choose_device("cuda")))
    kind = to_kind(trained)
    test = build_dataset(simulated_pieces(preset, 1, test=True, days=range(8)), kind.profile, kind.band)
    engine = open_engine(kind, "cuda")
    engines = open_engine(kind, "cpu"), engine
    on_cpu, on_cuda = (evaluate(compared, kind.gallery, test).outcomes for compared in engines)
    agreement = np.mean(on_cpu.predicted == on_cuda.predicted)
    half = passes_self_test(torch_engine(kind, "cuda", half_precision=True), kind)
    print(f"{preset}: {agreement:.3%} of {len(test)} decisions equal; half precision {half}; {on_cuda.figures()}")

    length = kind.profile.window
    windows = np.resize(test.windows.samples, ((1 << 26) // length, length))

    # The peer gets torch's default back. The engine's graphs are already captured, and keep their precision.
    torch.backends.cudnn.allow_tf32 = True

    @torch.no_grad()
    def eager(rows, batch):
        return torch.cat([trained.module(part.cuda()).cpu() for part in as_tensor(rows).split(batch)]).numpy()

    for count in (1, 256, len(windows)):
        rows = windows[:count]
        batches = {min(count, (1 << bits) // length) for bits in (20, 22, 24)}
        peer = max(count / best_seconds(lambda batch=batch, rows=rows: eager(rows, batch), 0.4) for batch in batches)
        ours = count / best_seconds(lambda rows=rows: engine.run(rows), 0.4)
        row(f"{count} bursts of {length} samples from host memory", ours, "bursts/s", eager=peer)
    return agreement >= MIN_AGREEMENT


if __name__ == "__main__":
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    results = [check(preset) for preset in ("wifi", "adsb")]
    sys.exit(0 if all(results) else "the engines disagree")
