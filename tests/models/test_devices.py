"""Choosing between the CPU and a GPU. The GPU is a mock, and TF32 is emulated."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import records, run, sensors, verdicts
from torch.nn import functional

from emitterwatch.models.bundle import Bundle, locate
from emitterwatch.models.network import engines, torch_engine
from emitterwatch.models.network.engines import choose_device, open_engine, passes_self_test
from emitterwatch.signals.errors import InputError

(DEMO,) = Bundle.load(locate("demo")).kinds
UNUSABLE = {"PYTHONPATH": str(Path(__file__).parent / "unusable_gpu")}


def says_why_once(log):
    (line,) = [line for line in log.splitlines() if "CUDA" in line or "cudaError" in line]
    return "using the CPU" in line and "no kernel image" in line


@pytest.mark.parametrize("failing", ["trial", "engine"])
def test_classify_falls_back_to_the_cpu(tmp_path, failing):
    sensors([0, 4]).tofile(path := tmp_path / "air_250k.cf32")
    result = run("classify", "demo", path, "--device", "auto", env={**os.environ, **UNUSABLE, "GPU_FAILS": failing})
    assert result.stdout == run("classify", "demo", path).stdout
    assert says_why_once(result.stderr)


def test_train_falls_back_to_the_cpu(tmp_path):
    run("simulate", tmp_path / "data", "--preset", "wifi", "--emitters", 2, "--bursts", 20)
    result = run("train", tmp_path / "data", "--out", tmp_path / "model", "--epochs", 1, env=os.environ | UNUSABLE)
    assert says_why_once(result.stderr)
    assert len(records("classify", tmp_path / "model", *tmp_path.glob("data/*/*"))) == 40


def test_doctor_says_why_the_cpu_will_serve():
    result = run("doctor", env=os.environ | UNUSABLE)
    assert "note  GPU" in result.stdout
    assert "no kernel image" in result.stdout + result.stderr


@pytest.mark.parametrize("failing", ["trial", "engine"])
def test_a_service_and_a_worker_fall_back_to_the_cpu(nats_server, serve, node, failing):
    broker, env = nats_server(), {**UNUSABLE, "GPU_FAILS": failing}
    service, worker = serve(more=["--nats", broker.url], env=env), node("worker", "--nats", broker.url, env=env)
    node("sensor", "--nats", broker.url, "--source", "sim:")
    assert service.history(1, 60)
    assert verdicts(service.classify(sensors([0, 4]))) == [("known", "emitter-00"), ("unknown", None)]
    assert service.get("/model")["device"] == "cpu"
    assert says_why_once(service.log.read_text())
    assert says_why_once(worker.log.read_text())


def test_without_a_driver_the_cpu_is_used_in_silence(monkeypatch, caplog):
    monkeypatch.setattr(engines, "_has_nvidia_driver", lambda: False)
    assert (open_engine(DEMO, "auto").device, caplog.messages) == ("cpu", [])


def test_cuda_that_was_asked_for_is_an_error_with_the_cause(monkeypatch):
    def old_driver():
        warnings.warn("The NVIDIA driver on your system is too old", stacklevel=1)
        return False

    def full(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch.cuda, "is_available", old_driver)
    with pytest.raises(InputError, match=r"no CUDA device.*too old"):
        choose_device("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", full)
    with pytest.raises(InputError, match="out of memory"):
        choose_device("cuda")
    monkeypatch.setattr(torch_engine, "prepare_cuda", lambda: None)
    monkeypatch.setattr(engines, "torch_engine", full)
    with pytest.raises(InputError, match="out of memory"):
        open_engine(DEMO, "cuda")


@pytest.fixture
def gpu(monkeypatch):
    """A GPU that is really the CPU. Its features are wrong at the precisions that the test adds to the set."""
    wrong_at, on_cpu = set(), engines.torch_engine

    def engine(bundle, device, half_precision):
        made = on_cpu(bundle, "cpu")
        made.device, made.precision, exact = device, "half" if half_precision else "full", made.run
        made.run = lambda windows: exact(windows) + 0.05 * (made.precision in wrong_at)
        return made

    monkeypatch.setattr(engines, "_has_nvidia_driver", lambda: True)
    monkeypatch.setattr(torch_engine, "prepare_cuda", lambda: None)
    monkeypatch.setattr(engines, "torch_engine", engine)
    return wrong_at


def test_the_quickest_engine_that_passes_the_self_test_is_used(gpu, caplog):
    assert open_engine(DEMO, "auto").precision == "half"
    gpu.add("half")
    assert (open_engine(DEMO, "auto").precision, open_engine(DEMO, "auto").device) == ("full", "cuda")
    gpu.add("full")
    assert open_engine(DEMO, "auto").device == "cpu"
    (line,) = caplog.messages
    assert "self-test" in line
    with pytest.raises(InputError, match="passes it on the CPU"):
        open_engine(DEMO, "cuda")


@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_damaged_bundle_is_not_blamed_on_the_gpu(gpu, caplog, device):
    shifted = {**DEMO.self_test, "features": DEMO.self_test["features"] + 0.05}
    with pytest.raises(InputError, match="bundle is damaged"):
        open_engine(replace(DEMO, self_test=shifted), device)
    assert caplog.messages == []


@pytest.fixture
def allow_tf32(monkeypatch):
    """Makes convolutions and products drop bits as a recent card does, wherever torch's flags allow it."""

    def emulate(owner, name, flags):
        exact = getattr(owner, name)

        def rounded(first, second, *arguments, **options):
            if flags.fp32_precision == "tf32":
                first, second = (
                    (part.view(torch.int32) + 0x1000 & -0x2000).view(part.dtype) for part in (first, second)
                )
            return exact(first, second, *arguments, **options)

        monkeypatch.setattr(owner, name, rounded)

    def allow(convolutions, products):
        torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32 = convolutions, products

    emulate(functional, "conv1d", torch.backends.cudnn.conv)
    emulate(functional, "conv2d", torch.backends.cudnn.conv)
    emulate(torch.Tensor, "__matmul__", torch.backends.cuda.matmul)
    yield allow
    allow(False, False)


@pytest.mark.parametrize("allowed", [(True, False), (False, True)], ids=["convolutions", "products"])
def test_full_precision_turns_tf32_off(allow_tf32, allowed):
    windows = DEMO.self_test["windows"].view("c8")
    allow_tf32(*allowed)
    engine = engines.torch_engine(DEMO, "cpu")
    assert passes_self_test(engine, DEMO)
    error = abs(engine.run(windows) - DEMO.self_test["features"]).max()
    allow_tf32(*allowed)
    assert abs(engine.run(windows) - DEMO.self_test["features"]).max() > 20 * error


def test_choosing_cuda_turns_tf32_off_for_training(allow_tf32, monkeypatch):
    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    allow_tf32(True, True)
    assert choose_device("cuda") == "cuda"
    fine = torch.full((1, 1, 1, 1), 1 + 2**-20)
    assert functional.conv2d(fine @ fine, fine).item() > 1 + 2**-19
