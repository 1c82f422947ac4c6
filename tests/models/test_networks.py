import numpy as np
import pytest
import torch

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.network.complex_ops import ComplexConv
from emitterwatch.models.network.engines import OnnxEngine, choose_device, open_engine, passes_self_test, torch_engine
from emitterwatch.models.network.table1 import Table1CvCNN
from emitterwatch.signals.errors import InputError
from emitterwatch.training.psgrnn.generator import Discriminator, Generator


def test_the_convolution_is_complex():
    layer, signal = ComplexConv(1, 1, 3), torch.randn(1, 2, 20)
    kernel = torch.complex(layer.real, layer.imag).detach().numpy()[0, 0]
    expected = np.convolve(torch.complex(*signal[0]).numpy(), kernel[::-1], "valid")
    assert torch.complex(*layer(signal)[0]).detach().numpy() == pytest.approx(expected, abs=1e-5)


def test_the_papers_full_size():
    with torch.device("meta"):
        network, signal = Table1CvCNN(4096, width=1).eval(), torch.zeros(2, 2, 4096)
        assert network(signal).shape == (2, 128)
        assert Discriminator(4096, width=1)(Generator()(signal)).shape == (2, 1)
    assert round(sum(weights.numel() for weights in network.parameters()) / 1e6) == 136


@pytest.mark.parametrize("count", [1, 7, 600])
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"))],
)
def test_the_engines_agree(wifi, device, count):
    (kind,) = Bundle.load(wifi / "model.bundle").kinds
    windows = np.concatenate([np.load(path) for path in sorted(wifi.glob("test/*/*.npy"))])[:count]
    first, second = (kind.gallery.judge(own.run(windows)) for own in (OnnxEngine(kind), torch_engine(kind, device)))
    assert (first.nearest == second.nearest).all()
    assert first.score == pytest.approx(second.score, abs=0.01)


def test_level_and_phase_change_nothing(wifi):
    (kind,) = Bundle.load(wifi / "model.bundle").kinds
    engine, windows = open_engine(kind, "cpu"), np.load(next(wifi.glob("test/*/*.npy")))
    scores = [kind.gallery.judge(engine.run(windows * np.complex64(gain))).score for gain in (1, 3e4j, -1e-6)]
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
    assert scores[2] == pytest.approx(scores[0], abs=0.01)


@pytest.mark.parametrize("name", ["demo", "adsb"])
def test_shipped_bundles_fit_the_code(name):
    (kind,) = Bundle.load(locate(name)).kinds
    assert passes_self_test(torch_engine(kind, "cpu"), kind)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_cuda_is_never_silently_replaced():
    assert choose_device("auto") == "cpu"
    with pytest.raises(InputError, match="no CUDA device"):
        choose_device("cuda")
