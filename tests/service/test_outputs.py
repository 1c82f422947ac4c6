"""MQTT against the real mosquitto, and a webhook, across restarts of both sides."""

import asyncio
import contextlib
import functools
import getpass
import json
import re
import shlex
import signal
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jinja2
import pytest
from helpers import free_port, program, sensors, until
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt import client as paho

from emitterwatch.service.outputs import mqtt, outbox, webhook
from emitterwatch.service.outputs.connections import open_outputs
from emitterwatch.service.outputs.events import Events
from emitterwatch.service.outputs.home_assistant import discovery
from emitterwatch.service.outputs.metrics import Metrics
from emitterwatch.service.runtime.errors import StoreError
from emitterwatch.service.settings import Settings
from emitterwatch.service.store.database import Store
from emitterwatch.signals.errors import InputError

CONFIG_TOPIC = re.compile(r"homeassistant/(binary_)?sensor/[\w-]+/[\w-]+/config", re.ASCII)


class Mosquitto:
    def __init__(self, folder):
        self.folder, self.port, self.process, self.clients = folder, free_port(), None, []

    def start(self, more="allow_anonymous true"):
        (path := self.folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"listener {self.port} 127.0.0.1\n{more}\n"
        )
        self.process = subprocess.Popen([program("mosquitto"), "-c", path], stderr=subprocess.DEVNULL)
        until(self._listening)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.send_signal(signal.SIGCONT)
            self.process.wait()

    def subscribe(self, persistent=False):
        """Returns the list to which each topic and payload is added."""
        heard, ready = [], threading.Event()
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, f"test-{len(self.clients)}", not persistent)
        client.on_connect = lambda *_: client.subscribe("#", 1)
        client.on_subscribe = lambda *_: ready.set()
        client.on_message = lambda _, __, message: heard.append((message.topic, message.payload.decode()))
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self.clients.append(client)
        assert ready.wait(10)
        return heard


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers, body))
        if (status := self.server.answers.pop(0) if self.server.answers else 204) == "hang":
            self.rfile.read(1)
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def receiver(port=0, answers=(), tls=None):
    with ThreadingHTTPServer(("127.0.0.1", port), Hook) as server:
        server.posts, server.answers = [], list(answers)
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Outputs:
    """The real outputs and store, around a service that the test plays."""

    def __init__(self, folder, emitters=(), **settings):
        self.metrics, self.events, self.store = Metrics(dict), Events(), Store(folder / "state")
        self.listed = [
            {"id": key, "name": key, "bursts": 1, "last_seen": "2026-01-01T00:00:00Z", "silent": False}
            for key in emitters
        ]
        self._outputs = open_outputs(Settings(model="demo", **settings), self, self.events, self.store)

    def emitters(self):
        return {"emitters": self.listed, "inactive": []}

    def publish(self, kind, **facts):
        self.events.publish(kind, [json.dumps(facts, separators=(",", ":")).encode()])

    def metric(self, series):
        return float(re.search(rf"^emitterwatch_{re.escape(series)} (.+)$", self.metrics.text().decode(), re.M)[1])

    def run_until(self, *steps):
        """Run until each step in turn has returned something true, and then stop."""

        async def run():
            async with asyncio.timeout(20), asyncio.TaskGroup() as group:
                tasks = [group.create_task(output.run()) for output in self._outputs]
                for step in steps:
                    while not step():
                        await asyncio.sleep(0.02)
                for task in tasks:
                    task.cancel()

        asyncio.run(run())


@pytest.fixture
def broker(tmp_path):
    yield (broker := Mosquitto(tmp_path))
    for client in broker.clients:
        client.disconnect()
    broker.stop()


@pytest.fixture
def quick(monkeypatch):
    for module, name in ((mqtt, "REFRESH_S"), (mqtt, "RETRY_S"), (mqtt, "RETURN_S"), (webhook, "MAX_PAUSE_S")):
        monkeypatch.setattr(module, name, 0.02)


@pytest.fixture
def certificate(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    making = shlex.split("req -x509 -newkey ed25519 -nodes -subj /CN=receiver -addext subjectAltName=IP:127.0.0.1")
    subprocess.run([program("openssl"), *making, "-out", cert, "-keyout", key], check=True, capture_output=True)
    return cert, key


def on(heard, topic):
    return [json.loads(payload) for name, payload in list(heard) if name == f"emitterwatch/{topic}" and payload]


def retained(heard):
    return {topic: payload for topic, payload in dict(list(heard)).items() if payload}


def shown(heard):
    """What Home Assistant would show, by device and entity."""
    topics, states = retained(heard), {}

    def value(topic, template):
        text = topics.get(topic, "")
        return text and (jinja2.Template(template).render(value_json=json.loads(text)) if template else text)

    for config in (json.loads(payload) for topic, payload in topics.items() if CONFIG_TOPIC.fullmatch(topic)):
        available = all(value(part["topic"], part.get("value_template")) == "online" for part in config["availability"])
        state = value(config["state_topic"], config["value_template"]) if available else "unavailable"
        states[config["device"]["name"], config["name"]] = state + config.get("unit_of_measurement", "") * available
    return states


def test_each_alert_arrives_once_across_restarts_of_the_receivers_and_the_service(serve, broker):
    port = free_port()
    more = ["--mqtt", f"mqtt://127.0.0.1:{broker.port}", "--webhook", f"http://me:s3%2Fcret@127.0.0.1:{port}/t0ken?k=é"]

    def waiting():
        return [service.metric(f'deliveries_waiting{{output="{name}"}}') for name in ("mqtt", "webhook")]

    broker.start()
    heard = broker.subscribe()
    with receiver(port) as first:
        service = serve(more=more)
        decisions = service.classify(sensors([0, 4] * 10), source="roof")
        until(lambda: first.posts and on(heard, "alerts") and waiting() == [0, 0])
    assert [decision["id"] for decision in on(heard, "decisions")] == [decision["id"] for decision in decisions]
    broker.stop()

    service.classify(sensors([5] * 10), source="roof")
    until(lambda: waiting() == [1, 1] and service.metric('output_failing{output="webhook"}'))
    service.process.kill()
    log, service = service.log.read_text(), serve(more=more)
    assert waiting() == [1, 1]
    broker.start()
    with receiver(port, [503]) as second:
        until(lambda: waiting() == [0, 0] and len(on(heard, "alerts")) > 1)

    groups = sorted(group["id"] for group in service.alerting())
    assert len(groups) == 2 and [alert["id"] for alert in on(heard, "alerts")] == groups
    paths, headers, bodies = zip(*first.posts, *second.posts, strict=True)
    assert [body["id"] for body in bodies] == [*groups, groups[1]] and bodies[0] == on(heard, "alerts")[0]
    keys = [header["Idempotency-Key"] for header in headers]
    assert keys[0] != keys[1] == keys[2]
    assert (paths[0], headers[0]["Authorization"]) == ("/t0ken?k=%C3%A9", "Basic bWU6czMvY3JldA==")
    assert f"webhook at http://127.0.0.1:{port}: Connection refused" in log
    assert not re.search("cret|t0ken", log + service.log.read_text() + service.http.get("/metrics").text)


def test_the_broker_may_restart_or_stall_again_and_again(broker, quick, monkeypatch, tmp_path):
    def alert(number):
        return lambda: outputs.publish("alert", id=number) or True

    def do(action, *arguments):
        return lambda: action(*arguments) or True

    def arrived(number):
        return lambda: {"id": number} in on(heard, "alerts") and not outputs.metric('deliveries_waiting{output="mqtt"}')

    def failing():
        return outputs.metric('output_failing{output="mqtt"}')

    def after(seconds):
        began = functools.cache(time.monotonic)
        return lambda: time.monotonic() > began() + seconds

    monkeypatch.setattr(mqtt, "TIMEOUT_S", 0.5)
    broker.start()
    heard, outputs = broker.subscribe(persistent=True), Outputs(tmp_path, mqtt=f"mqtt://127.0.0.1:{broker.port}")
    steps = [alert(0), arrived(0), after(0.1)]
    for number in (1, 2):
        steps += [do(broker.stop), failing, alert(number), do(broker.start), arrived(number), after(0.1)]
    stall, resume = (
        lambda sign=sign: broker.process.send_signal(sign) or True for sign in (signal.SIGSTOP, signal.SIGCONT)
    )
    outputs.run_until(*steps, stall, alert(3), after(1), resume, arrived(3), alert(4), arrived(4))
    assert on(heard, "alerts") == [{"id": number} for number in range(5)]


def test_home_assistant_follows_renames_merges_and_the_services_death(serve, broker):
    broker.start()
    heard, service = broker.subscribe(), serve(more=["--mqtt", f"127.0.0.1:{broker.port}"])
    service.classify(sensors([0] * 4), source="roof")
    until(lambda: shown(heard) == {(f"emitter-0{n}", "Presence"): "OFF" if n else "ON" for n in range(4)})
    topics = set(retained(heard))

    service.http.patch("/emitters/emitter-00", json={"name": "a/+# {{ 1 }}"}).raise_for_status()
    until(lambda: shown(heard).get(("a/+# {{ 1 }}", "Presence")) == "ON")
    assert set(retained(heard)) == topics

    service.http.post("/emitters/emitter-01/merge", json={"into": "emitter-02"}).raise_for_status()
    service.http.delete("/emitters/emitter-03").raise_for_status()
    until(lambda: len(retained(heard)) == len(topics) - 4)
    assert {device for device, _ in shown(heard)} == {"a/+# {{ 1 }}", "emitter-02"}

    service.process.kill()
    until(lambda: set(shown(heard).values()) == {"unavailable"})


def test_readings_outlast_a_battery_and_a_restart_and_go_with_their_emitter(broker, quick, tmp_path):
    def hear(claimed, mismatch=False, **fields):
        decoded = {"model": "Acme", "id": claimed, **fields}
        facts = {"decision": "known", "emitter_id": "shed", "mismatch": mismatch}
        outputs.publish("decision", **facts, claimed_id=f"Acme-{claimed}", decoded=decoded)
        return True

    def shows(**states):
        return lambda: shown(heard) == {("shed", name): state for name, state in states.items()}

    broker.start()
    heard, settings = broker.subscribe(), {"mqtt": f"mqtt://127.0.0.1:{broker.port}"}
    renewed = shows(Presence="ON", Temperature="21.5°C", Battery="OFF", Humidity="40%")
    outputs = Outputs(tmp_path, ["shed"], **settings)
    outputs.run_until(
        lambda: hear(1, temperature_C=21.5, battery_ok=0, status=8),
        shows(Presence="ON", Temperature="21.5°C", Battery="ON"),
        lambda: hear(2, humidity=40, battery_ok=1) and hear(3, mismatch=True, temperature_C=99),
        renewed,
        lambda: heard.clear() or broker.clients[0].publish("homeassistant/status", "online"),
        renewed,
    )
    assert on(heard, "emitters/shed")[-1]["claimed_id"] == "Acme-2"
    until(lambda: set(shown(heard).values()) == {"unavailable"})

    heard.clear()
    outputs = Outputs(tmp_path, ["shed"], **settings)
    outputs.run_until(
        renewed,
        lambda: outputs.listed[0].update(silent=True) or True,
        shows(Presence="OFF", Temperature="unavailable", Battery="unavailable", Humidity="unavailable"),
    )
    Outputs(tmp_path, [], **settings).run_until(
        lambda: not shown(heard) and "emitterwatch/emitters/shed" not in retained(heard)
    )
    later = broker.subscribe()
    until(lambda: later == [("emitterwatch/status", "offline")])


def test_a_password_mutual_tls_and_notices(broker, certificate, quick, tmp_path, caplog):
    (cert, key), users, password = certificate, tmp_path / "users", tmp_path / "password"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "watch", "s3cr/t@"], check=True)
    password.write_text("s3cr/t@\r\n")
    secure = f"listener {(port := free_port())} 127.0.0.1\ncafile {cert}\ncertfile {cert}\nkeyfile {key}"
    broker.start(f"allow_anonymous true\npassword_file {users}\n{secure}\nrequire_certificate true")
    heard, tls = broker.subscribe(), {"mqtt_ca": cert, "mqtt_cert": cert, "mqtt_key": key}
    for url, settings, complaint in (("watch:wr0ng@", tls, "ot authorized"), ("", {}, "certificate verify failed")):
        outputs = Outputs(tmp_path, mqtt=f"mqtts://{url}127.0.0.1:{port}", **settings)
        outputs.publish("new_id", emitter="shed")
        outputs.run_until(lambda complaint=complaint: complaint in caplog.text)
        assert outputs.metric('output_failing{output="mqtt"}') == 1
    outputs = Outputs(tmp_path, mqtt=f"mqtts://watch@127.0.0.1:{port}", mqtt_password_file=password, **tls)
    outputs.run_until(lambda: on(heard, "notices") == [{"emitter": "shed", "event": "new_id"}] * 2)
    assert "wr0ng" not in caplog.text


def test_a_webhook_is_timed_out_never_redirected_and_given_up_on(quick, monkeypatch, tmp_path):
    monkeypatch.setattr(webhook, "TIMEOUT_S", 0.5)
    with receiver(answers=[307] * 5 + ["hang"] + [503] * 6 + [200, 500]) as hook:
        outputs = Outputs(tmp_path, webhook=f"http://127.0.0.1:{hook.server_port}")
        for number in (1, 2):
            outputs.publish("alert", id=number)
        outputs.run_until(
            lambda: not outputs.metric('deliveries_waiting{output="webhook"}'),
            lambda: monkeypatch.setattr(webhook, "MAX_AGE_S", 0) or outputs.publish("alert", id=3) or True,
            lambda: outputs.metric('deliveries_abandoned_total{output="webhook"}') == 2,
        )
    assert [(path, body["id"]) for path, _, body in hook.posts] == [("/", 1)] * 5 + [("/", 2)] * 8 + [("/", 3)]


def test_a_webhooks_certificate_is_checked(certificate, quick, monkeypatch, tmp_path, caplog):
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate)
    with receiver(tls=tls) as hook:
        outputs = Outputs(tmp_path, webhook=(url := f"https://127.0.0.1:{hook.server_port}"))
        outputs.publish("alert", id=1)
        outputs.run_until(lambda: "certificate verify failed" in caplog.text)
        assert not hook.posts
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        Outputs(tmp_path, webhook=url).run_until(lambda: hook.posts)


def test_the_queue_is_bounded_works_without_the_store_and_knows_an_alert_again(quick, monkeypatch, tmp_path):
    def fail(*_):
        raise StoreError("the disk is full")

    def raise_alerts(*numbers):
        for number in numbers:
            outputs.publish("alert", id=number, first_seen="today")
        outputs.run_until(lambda: not outputs.metric('deliveries_waiting{output="webhook"}'))

    monkeypatch.setattr(outbox, "MAX_WAITING", 3)
    with receiver() as hook:
        outputs = Outputs(tmp_path, webhook=(url := f"http://127.0.0.1:{hook.server_port}"))
        raise_alerts(1, 2, 3, 4, 5)
        outputs = Outputs(tmp_path, webhook=url)
        monkeypatch.setattr(outputs.store.deliveries, "add", fail)
        raise_alerts(5, 6)
    assert [body["id"] for *_, body in hook.posts] == [3, 4, 5, 6]


@pytest.mark.parametrize(
    "settings",
    [
        {"webhook": "ftp://me:s3cret@127.0.0.1"},
        {"webhook": "127.0.0.1/s3cret"},
        {"webhook": "http://me:s3cret/x@127.0.0.1"},
        {"mqtt": "mqtt://me:s3cret#x@127.0.0.1"},
        {"mqtt": "mqtt://127.0.0.1/s3cret"},
        {"mqtt": "mqtt://127.0.0.1", "mqtt_password_file": "password"},
        {"mqtt": "mqtt://me:s3cret@127.0.0.1", "mqtt_ca": "absent.pem"},
    ],
)
def test_settings_that_cannot_work_are_refused_without_their_secrets(settings, tmp_path):
    with pytest.raises(InputError) as refusal:
        Outputs(tmp_path, **settings)
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("field", "device_class", "unit", "state_class"),
    [
        ("temperature_F", "temperature", "°F", "measurement"),
        ("pressure_hPa", "atmospheric_pressure", "hPa", "measurement"),
        ("pressure_PSI", "pressure", "psi", "measurement"),
        ("wind_avg_km_h", "wind_speed", "km/h", "measurement"),
        ("wind_dir_deg", None, "°", None),
        ("rain_mm", "precipitation", "mm", "total_increasing"),
        ("rain_rate_mm_h", "precipitation_intensity", "mm/h", "measurement"),
        ("power0_W", "power", "W", "measurement"),
        ("energy_kWh", "energy", "kWh", "total_increasing"),
        ("depth_cm", "distance", "cm", "measurement"),
    ],
)
def test_fields_have_the_classes_and_units_that_home_assistant_documents(field, device_class, unit, state_class):
    config = json.loads(
        discovery("home", "a1", "Shed", "Acme", (field,))[f"homeassistant/sensor/home/a1_{field}/config"]
    )
    assert [config.get(key) for key in ("device_class", "unit_of_measurement", "state_class")] == [
        device_class,
        unit,
        state_class,
    ]


@given(st.text(), st.text())
def test_no_name_or_field_can_break_a_topic_or_a_template(name, field):
    for topic, payload in discovery("home", "a1", name, None, (f"{field}_C",)).items():
        config = json.loads(payload)
        assert CONFIG_TOPIC.fullmatch(topic) and config["device"]["name"] == name
        state = {"present": False, "decoded": {f"{field}_C": 7}}
        assert jinja2.Template(config["value_template"]).render(value_json=state) in ("7", "OFF")
