import io
import json
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
from helpers import Service, gone, records, refusal, sensors, until, verdicts

from emitterwatch.service.api.bodies import MAX_BODY_BYTES


@pytest.fixture(scope="module")
def service(wifi):
    running = Service(["serve", "--model", wifi / "model.bundle", "--data-dir", wifi / "state"], wifi / "log")
    yield running
    running.stop()
    assert "Traceback" not in running.log.read_text()


@pytest.fixture(scope="module")
def rows(wifi):
    return np.concatenate([np.load(path)[:3] for path in sorted(wifi.glob("test/*/*.npy"))])


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def test_every_body_gives_the_commands_decisions(service, wifi, rows, tmp_path):
    np.save(tmp_path / "x.npy", rows)
    expected = records("classify", wifi / "model.bundle", tmp_path / "x.npy")
    assert {own["decision"] for own in expected} == {"known", "unknown"}
    bodies = [
        {"content": npy(rows), "headers": {"content-type": "application/x-npy"}},
        {"json": {"bursts": [{"i": row.real.tolist(), "q": row.imag.tolist()} for row in rows]}},
        {"files": {"file": ("x.npy", npy(np.asfortranarray(rows.astype(complex))))}},
    ]
    answers = [service.http.post("/classify", **body).json()["decisions"] for body in bodies]
    for answer in [*answers, [service.classify(row, cut=True)[0] for row in rows]]:
        assert verdicts(answer) == verdicts(expected)
        assert [own["outlier_score"] for own in answer] == pytest.approx(
            [own["outlier_score"] for own in expected], abs=1e-3
        )
    assert service.get("/decisions")["decisions"] == []
    assert service.metric('decisions_total{decision="unknown"}') >= 4 * 6


ROW = np.ones(256, np.complex64)
BAD = {
    "empty": ("", b""),
    "whole number": ("", bytes(2049)),
    "NaN": ("cut=true", (ROW * np.nan).tobytes()),
    "absurdly large": ("", (ROW * 1e30).tobytes()),
    "exactly 256": ("cut=true", ROW[:100].tobytes()),
    "shape": ("", npy(np.zeros((2, 256, 3)))),
    "truncated": ("", npy(ROW)[:-8]),
    "sample rate is 1,000,000": ("rate=1M", ROW.tobytes()),
    "cannot read 'fast'": ("rate=fast", ROW.tobytes()),
    "centre frequency": ("freq=100M", ROW.tobytes()),
    "unknown sample format": ("format=mp3", ROW.tobytes()),
    "true or false": ("cut=maybe", ROW.tobytes()),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_is_refused_with_its_cause(service, cause):
    answer = service.http.post(f"/classify?{BAD[cause][0]}", content=BAD[cause][1])
    assert answer.status_code == 400
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize(
    "body",
    [
        "[",
        "[]",
        '{"bursts": []}',
        '{"bursts": [{"i": [1], "q": []}]}',
        "[" * 5000,
        '{"bursts": [{"i": ["a"], "q": [null]}]}',
    ],
)
def test_bad_json_is_refused(service, body):
    assert service.http.post("/classify", content=body, headers={"content-type": "application/json"}).status_code == 400


def test_a_body_over_the_limit_is_refused(service):
    assert service.http.post("/classify", content=bytes(MAX_BODY_BYTES + 8)).status_code == 413


def test_no_signal_gets_no_confident_answer(service):
    noise = np.random.default_rng(0).normal(size=512).astype(np.float32)
    assert [service.classify(row, cut=True)[0]["decision"] for row in (0 * ROW, noise)] == ["undecided"] * 2
    assert service.classify(np.zeros(100_000, np.complex64)) == []


def test_a_bad_request_never_fails_its_neighbours(service, rows):
    first, last = (service.classify(row, cut=True)[0]["nearest"] for row in rows[:4:3])
    assert first != last
    bodies = [rows[0], ROW * np.nan, 0 * ROW, rows[3]] * 50
    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(lambda row: service.http.post("/classify?cut=true", content=row.tobytes()), bodies))
    found = [own.json()["decisions"][0]["nearest"] if own.is_success else own.status_code for own in answers]
    assert found == [first, 400, None, last] * 50


def test_lone_bursts_are_answered_as_a_file_of_them_is(service, rows):
    np.save(body := io.BytesIO(), rows[:40])
    expected = service.http.post("/classify", content=body.getvalue()).json()["decisions"]
    with ThreadPoolExecutor(16) as pool:
        found = [own for (own,) in pool.map(lambda row: service.classify(row, cut=True), rows[:40])]
    assert (verdicts(found), {own["start"] for own in found}) == (verdicts(expected), {0})
    for name in ("outlier_score", "carrier_offset_hz"):
        assert [own[name] for own in found] == pytest.approx([own[name] for own in expected], rel=1e-3, abs=0.11)


def test_the_description_covers_the_contract(service):
    assert {"/classify", "/decisions", "/model", "/unknowns/{group_id}/enrol"} <= service.get("/openapi.json")[
        "paths"
    ].keys()


@pytest.mark.parametrize(
    "headers",
    [{"origin": "http://evil.example"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}, {"host": "evil.example"}],
)
def test_other_origins_can_neither_read_nor_change(service, headers):
    assert service.http.get("/decisions", headers=headers).status_code == 403
    assert service.http.delete("/emitters/emitter-00", headers=headers).status_code == 403
    assert service.http.get("/decisions", headers={"origin": service.url}).status_code == 200


def test_a_token_guards_all_but_the_health_checks(serve, tmp_path):
    service = serve(more=["--token-file", tmp_path / "token"])
    token = (tmp_path / "token").read_text()
    for path in ("/", "/metrics", "/decisions", "/docs"):
        assert service.http.get(path, headers={"authorization": "Bearer wrong"}).status_code == 401
        assert service.http.get(path, headers={"authorization": f"Bearer {token}"}).status_code == 200
    assert service.http.get("/", auth=("anyone", token)).status_code == 200
    assert service.get("/readyz") == {"status": "ready"}


def test_history_filters_pages_and_streams(serve):
    service = serve()
    with httpx.stream("GET", f"{service.url}/events", trust_env=False) as events:
        lines = events.iter_lines()
        next(lines)
        decided = service.classify(sensors([0, 4, 1, 4]), source="a") + service.classify(sensors([2]), source="b")
        assert json.loads(next(line for line in lines if line.startswith("data:"))[5:]) == decided[0]
    assert service.history(5) == decided
    first = service.get("/decisions", limit=2, source="a")
    assert service.get("/decisions", source="a", before=first["next_before"])["decisions"] == decided[1::-1]
    assert service.history(2, decision="unknown") == decided[1:4:2]
    assert service.history(1, emitter="emitter-02") == decided[4:]
    assert service.get("/decisions", since="2999-01-01T00:00:00")["decisions"] == []
    assert service.get("/decisions", mismatch=True)["decisions"] == []


def test_old_history_is_dropped(serve):
    service = serve(env={"EMITTERWATCH_KEEP_DECISIONS": "3"})
    service.classify(sensors([0] * 5), source="a")
    assert until(lambda: [own["id"] for own in service.history(1)] == [3, 4, 5])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_is_left(serve, number):
    service = serve("sim:")
    workers = until(lambda: len(found := service.workers()) == 2 and found)
    service.process.send_signal(number)
    assert service.process.wait(10) == (-9 if number == signal.SIGKILL else 0)
    assert gone(workers)


def test_killed_workers_are_replaced_and_counters_never_fall(serve):
    service = serve("sim:")
    expected, series = verdicts(service.classify(sensors([0, 4]))), len(service.http.get("/metrics").text.splitlines())
    for kills in (1, 2):
        samples = until(
            lambda: service.source()["state"] == "running" and service.metric('samples_total{source="sim"}')
        )
        for worker in service.workers():
            worker.kill()
        assert verdicts(service.classify(sensors([0, 4]))) == expected
        until(lambda kills=kills: service.metric('worker_restarts_total{worker="ingest"}') == kills)
        assert service.metric('samples_total{source="sim"}') >= samples
    assert service.metric('worker_restarts_total{worker="inference"}') == 2
    assert len(service.http.get("/metrics").text.splitlines()) == series


def test_a_data_folder_serves_one_service_at_a_time(serve, tmp_path):
    serve()
    assert "another service" in refusal("serve", "--model", "demo", "--data-dir", tmp_path / "state")


def test_a_full_disk_stops_history_but_not_decisions_or_alerts(serve):
    service = serve()
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    assert len(service.classify(sensors([0, 4] * 10), source="a")) == 20
    (group,) = service.alerting()
    assert service.metric("store_failing") == 1
    assert service.http.post(f"/unknowns/{group['id']}/enrol", json={"name": "x"}).status_code == 503
    assert "x" not in service.get("/model")["emitters"]
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    service.classify(sensors([0]), source="a")
    assert (service.metric("store_failing"), len(service.history(1))) == (0, 1)
