"""Wrong clocks and slow links."""

import asyncio

import nats
import numpy as np
import pytest
from cluster_helpers import Link
from helpers import sensors, until, with_clock

from emitterwatch.signals.simulator.aircraft import aircraft_samples


def test_a_sensor_with_a_slow_clock_still_raises_its_alert_and_is_reported(nats_server, serve, node, tmp_path):
    frames = [aircraft_samples(100, 0xABC123, 80, seed=0), aircraft_samples(101, 0xABC123, 20, seed=0)]
    np.concatenate(frames).tofile(path := tmp_path / "air_1090M_2400k.cf32")
    broker = nats_server()
    service = serve(model="adsb", more=["--nats", broker.url])
    node("worker", "--nats", broker.url)
    node(
        "sensor",
        "--nats",
        broker.url,
        "--source",
        f"file:{path}?name=roof",
        env=with_clock(tmp_path / "clock", -360)[0],
    )
    service.history(1, mismatch=True)
    assert service.get("/emitters")["mismatched_ids"] == ["ABC123"]
    assert service.source()["clock_skew_s"] == pytest.approx(-360, abs=5)
    assert service.metric('source_clock_skew_seconds{source="roof"}') == pytest.approx(-360, abs=5)


@pytest.mark.parametrize("step_s", [-86_400, 86_400])
def test_a_step_of_the_services_clock_upsets_no_alert(serve, tmp_path, step_s):
    env, step = with_clock(tmp_path / "clock", 0)
    service = serve("sim:?strangers=0&known=1&every=2", env=env)
    service.classify(sensors([0] * 10), source="roof")
    step(step_s)
    assert 0 <= service.source()["silent_s"] < 60
    assert service.metric("emitters_silent") == 0
    service.classify(sensors([4] * 10), source="roof")
    assert (len(service.alerting()), len(service.history(20, source="roof"))) == (1, 20)


def test_a_worker_on_a_slow_link_works_through_a_large_backlog(nats_server, serve, node, tmp_path):
    async def stream():
        async with await nats.connect(broker.url) as client:
            js = client.jetstream()
            return (await js.stream_info("emitterwatch-bursts")).state, await js.consumer_info(
                "emitterwatch-bursts", "shared"
            )

    sensors([0, 1, 2, 3] * 5).tofile(path := tmp_path / "air_433.92M_250k.cf32")
    broker = nats_server()
    service = serve(more=["--nats", broker.url])
    until(lambda: "taking decisions" in service.log.read_text())
    sensor = node("sensor", "--nats", broker.url, "--source", f"file:{path}?loop=true")
    until(lambda: asyncio.run(stream())[0].bytes > 150e6, 90)
    sensor.process.kill()
    worker = node("worker", "--nats", Link(broker.port, 20e6).url)
    service.history(60, 60)
    consumer = asyncio.run(stream())[1]
    assert (consumer.num_waiting <= 1, consumer.num_redelivered) == (True, 0)
    assert "trying again" not in worker.log.read_text()
