"""Real processes and a real broker, killed and cut off while bursts flow."""

import resource
import time

import pytest
from cluster_helpers import Link
from helpers import records, sensors, until

COMPARED = ("start", "length", "decision", "emitter", "nearest", "model")


@pytest.fixture
def recording(tmp_path):
    def write(count):
        sensors([turn % 5 for turn in range(count)]).tofile(path := tmp_path / "air_433.92M_250k.cf32")
        return path

    return write


def require_each_once(service, path):
    """The store holds what one host decides of the same recording: no more, no fewer, and no other."""
    expected = records("classify", "demo", path)
    service.history(len(expected), 90)
    until(lambda: service.metric("burst_messages_waiting") == service.metric("decision_messages_waiting") == 0, 30)
    found = sorted(service.history(1), key=lambda own: own["start"])
    assert [[own[key] for key in COMPARED] for own in found] == [[own[key] for key in COMPARED] for own in expected]
    assert [own["outlier_score"] for own in found] == pytest.approx([own["outlier_score"] for own in expected], 1e-3)
    assert len({own["burst"] for own in found}) == len(found)
    (stranger,) = service.alerting()
    assert stranger["bursts"] == sum(own["group"] == stranger["id"] for own in found)


def test_killing_a_worker_the_service_and_the_broker_loses_and_repeats_nothing(nats_server, serve, node, recording):
    broker, path = nats_server(), recording(150)
    service = serve(more=["--nats", broker.url])
    workers = [node("worker", "--nats", broker.url) for _ in range(2)]
    node("sensor", "--nats", broker.url, "--source", f"file:{path}?realtime=1")
    service.history(5)
    workers[0].process.kill()
    service.history(20)
    service.process.kill()
    service = serve(more=["--nats", broker.url])
    service.history(45)
    broker.kill()
    time.sleep(2)
    broker.start()
    service.history(80)
    (engine,) = workers[1].workers("inference.worker")
    engine.suspend()  # so that the worker dies holding messages
    time.sleep(1)
    workers[1].process.kill()
    engine.kill()
    node("worker", "--nats", broker.url)
    require_each_once(service, path)


def test_a_sensor_holds_its_bursts_through_a_long_cut_and_its_own_death(nats_server, serve, node, recording, tmp_path):
    broker, path = nats_server(), recording(100)
    service, link = serve(more=["--nats", broker.url]), Link(broker.port)
    node("worker", "--nats", broker.url)
    line = ("sensor", "--nats", link.url, "--data-dir", tmp_path / "backlog", "--source")
    sensor = node(*line, f"file:{path}?realtime=1")
    service.history(10)
    link.cut = True
    time.sleep(30)
    assert (service.source()["error"], sensor.metric("backlog_bursts") > 50) == ("its sensor does not report", True)
    sensor.process.kill()
    sensors([0])[:1000].tofile(quiet := tmp_path / "quiet.cf32")
    sensor = node(*line, f"file:{quiet}")
    assert sensor.get("/readyz")
    link.cut = False
    require_each_once(service, path)
    assert until(lambda: sensor.metric("backlog_bytes") == 0)


def test_decisions_wait_in_the_broker_while_the_disk_is_full(nats_server, serve, node, recording):
    broker, path = nats_server(), recording(60)
    service = serve(more=["--nats", broker.url])
    node("worker", "--nats", broker.url)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    node("sensor", "--nats", broker.url, "--source", f"file:{path}")
    until(lambda: service.metric("store_failing") and service.metric("decision_messages_waiting"))
    broker.kill()  # so that what it holds unsaved comes again
    broker.start()
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    require_each_once(service, path)
