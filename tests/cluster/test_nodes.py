import asyncio
import base64
import json
import os
import shlex
import subprocess
import time

import nats
import nkeys
import numpy as np
import pytest
import zmq
from helpers import gone, program, records, refusal, run, sensors, until, verdicts

from emitterwatch.signals.simulator.propagation import complex_noise


def test_a_backlog_is_windowed_again_for_a_new_model_with_its_enrolments(nats_server, serve, node, tmp_path):
    run("simulate", tmp_path / "data", "--emitters", 4, "--bursts", 12, "--seed", 5)
    run("train", tmp_path / "data", "--out", tmp_path / "new", "--epochs", 5, "--seed", 1)
    sensors([0, 4] * 10, seed=3).tofile(path := tmp_path / "air_433.92M_250k.cf32")
    broker = nats_server()
    service = serve(more=["--nats", broker.url])
    node("sensor", "--nats", broker.url, "--source", f"file:{path}")
    until(lambda: any(own["bursts"] == 20 and not own["backlog"] for own in service.get("/sources")["sources"]))
    assert service.get("/decisions")["decisions"] == []

    service.http.post("/emitters?name=shed", content=sensors([4] * 12).tobytes()).raise_for_status()
    new = service.http.put("/model", content=(tmp_path / "new").read_bytes()).json()["model"]
    (tmp_path / "exported").write_bytes(service.http.get("/model/bundle").content)
    worker = node("worker", "--nats", broker.url)
    found, expected = service.history(20), records("classify", tmp_path / "exported", path)
    assert ({own["model"] for own in found}, verdicts(found)) == ({new}, verdicts(expected))
    assert verdicts(found).count(("known", "shed")) >= 8
    assert worker.metric('decisions_total{decision="known"}') == service.metric('decisions_total{decision="known"}')
    children = worker.workers()
    worker.process.kill()
    assert gone(children)


def test_one_transmission_heard_twice_is_shown_once(nats_server, serve, node):
    broker, rng = nats_server(), np.random.default_rng(0)
    service = serve(more=["--nats", broker.url])
    node("worker", "--nats", broker.url)
    senders, shared = {}, sensors([0, 4] * 10)
    # Two sensors hear the same air, with their own noise, gain and phase. The third hears other packets at those times.
    airs = {"east": shared, "west": 0.5j * shared, "far": sensors([0, 4] * 10, seed=4)}
    with zmq.Context() as context:
        for name in airs:
            senders[name] = context.socket(zmq.PUSH)
            port = senders[name].bind_to_random_port("tcp://127.0.0.1")
            node("sensor", "--nats", broker.url, "--source", f"zmq+tcp://127.0.0.1:{port}?socket=pull&name={name}")
        until(lambda: [own["rate_hz"] for own in service.get("/sources")["sources"]] == [250e3] * 3)
        for start in range(0, len(shared), 5000):
            for name, air in airs.items():
                part = air[start : start + 5000]
                senders[name].send((part + 0.003 * complex_noise(rng, part.shape)).astype("c8").tobytes())
            time.sleep(0.02)
        assert [len(service.history(20, source=name)) for name in airs] == [20] * 3
        context.destroy(0)
    shown = [tuple(sorted(own["sources"])) for own in service.history(1)]
    assert sorted(shown) == [("east", "west")] * 20 + [("far",)] * 20
    (group,) = service.alerting()
    assert (sorted(group["sources"]), 18 <= group["bursts"] <= 21) == (sorted(airs), True)


def test_a_foreign_message_holds_up_nothing(nats_server, serve, node):
    broker = nats_server()
    service, worker = serve(more=["--nats", broker.url]), node("worker", "--nats", broker.url)
    until(lambda: service.metric("workers") == 1)

    async def litter():
        async with await nats.connect(broker.url) as client:
            for subject in ("bursts", "decisions", "status"):
                await client.publish(f"emitterwatch.{subject}", b"[1]")

    asyncio.run(litter())
    node("sensor", "--nats", broker.url, "--source", "sim:")
    assert service.history(3)
    assert (worker.metric("messages_unreadable_total"), service.metric("messages_unreadable_total")) == (1, 1)


def test_a_broker_serves_one_service_for_each_prefix(nats_server, serve, node, tmp_path):
    broker = nats_server()
    first = serve(more=["--nats", broker.url])
    until(lambda: "taking decisions" in first.log.read_text())
    line = ("serve", "--model", "adsb", "--nats", broker.url, "--data-dir", tmp_path / "other")
    assert "nats_prefix" in refusal(*line, "--port", 0)
    second = node(*line, env={"EMITTERWATCH_NATS_PREFIX": "aircraft"})
    assert until(lambda: "taking decisions" in second.log.read_text())


def flows(serve, node, url, env):
    service = serve(more=["--nats", url], env=env)
    nodes = [node("worker", "--nats", url, env=env), node("sensor", "--nats", url, "--source", "sim:", env=env)]
    assert service.history(2)
    return "".join(own.log.read_text() for own in (service, *nodes))


def test_a_password_and_mutual_tls(nats_server, serve, node, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    making = shlex.split("req -x509 -newkey ed25519 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1")
    subprocess.run([program("openssl"), *making, "-out", cert, "-keyout", key], check=True, capture_output=True)
    tls = ("--tlsverify", "--tlscert", cert, "--tlskey", key, "--tlscacert", cert)
    broker = nats_server("--user", "watch", "--pass", "s3cr/t@", *tls)
    env = {"EMITTERWATCH_NATS_CA": str(cert), "EMITTERWATCH_NATS_CERT": str(cert), "EMITTERWATCH_NATS_KEY": str(key)}
    url = f"tls://watch:s3cr%2Ft%40@127.0.0.1:{broker.port}"
    assert "certificate" in refusal("worker", "--nats", url)
    assert "Authorization" in run("worker", "--nats", url.replace("s3", "xx"), ok=False, env=os.environ | env).stderr
    assert "s3cr" not in flows(serve, node, url, env)


def test_tls_is_never_given_up(nats_server):
    assert "secure" in refusal("worker", "--nats", f"tls://secret@127.0.0.1:{nats_server().port}")


def test_a_credentials_file(nats_server, serve, node, tmp_path):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    def jwt(issuer, subject, **claims):
        names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode()}
        parts = {"typ": "JWT", "alg": "ed25519-nkey"}, {**names, "nats": {**claims, "version": 2}}
        signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + encoded(issuer.sign(signed))).decode()

    prefixes = (nkeys.PREFIX_BYTE_OPERATOR, *[nkeys.PREFIX_BYTE_ACCOUNT] * 2, nkeys.PREFIX_BYTE_USER)
    operator, system, account, user = (nkeys.from_seed(nkeys.encode_seed(os.urandom(32), own)) for own in prefixes)
    unlimited = dict.fromkeys(("subs", "data", "payload", "conn", "disk_storage", "streams", "consumer"), -1)
    accounts = {
        system.public_key.decode(): jwt(operator, system, type="account"),
        account.public_key.decode(): jwt(operator, account, type="account", limits=unlimited),
    }
    settings = {"operator": jwt(operator, operator, type="operator"), "system_account": system.public_key.decode()}
    (tmp_path / "nats.conf").write_text(json.dumps({**settings, "resolver": "MEMORY", "resolver_preload": accounts}))
    blocks = {"NATS USER JWT": jwt(account, user, type="user", **unlimited), "USER NKEY SEED": user.seed.decode()}
    text = "".join(f"-----BEGIN {name}-----\n{own}\n------END {name}------\n\n" for name, own in blocks.items())
    (tmp_path / "user.creds").write_text(text)
    broker = nats_server("-c", tmp_path / "nats.conf")
    assert "Authorization" in refusal("worker", "--nats", broker.url)
    assert "deciding" in flows(serve, node, broker.url, {"EMITTERWATCH_NATS_CREDENTIALS": str(tmp_path / "user.creds")})


@pytest.mark.parametrize(
    ("line", "cause"),
    [(["worker"], "--nats"), (["worker", "--nats", "http://x"], "nats://"), (["sensor", "--nats", "x"], "--source")],
)
def test_what_is_missing_is_named(line, cause):
    assert cause in refusal(*line)
