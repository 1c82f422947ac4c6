"""Too much traffic, stuck clients, and generated requests."""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import zmq
from helpers import sensors, until, verdicts


def test_schemathesis_finds_no_server_error(serve, tmp_path):
    service = serve()
    service.classify(sensors([4, 5] * 8), source="roof")
    line = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json", "--seed", "1"]
    line += ["--checks", "not_a_server_error", "--max-examples", "40", "--exclude-path", "/events"]  # which never ends
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, env={"NO_PROXY": "*"}, timeout=300)
    assert result.returncode == 0, result.stdout[-5000:]


def test_behind_a_stalled_engine_requests_are_refused_and_the_oldest_bursts_shed(serve):
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        service = serve(f"zmq+tcp://127.0.0.1:{sender.bind_to_random_port('tcp://127.0.0.1')}?socket=pull")
        (engine,), air = service.workers("inference.worker"), sensors([0, 1, 2, 3] * 5)
        engine.suspend()
        for _ in range(30):
            for part in np.array_split(air, 20):
                sender.send(part.tobytes())
        (ingest,) = service.workers("ingest")
        until(lambda: ingest.cpu_percent(0.5) < 10, 60)
        with ThreadPoolExecutor(40) as pool:
            answers = [pool.submit(service.http.post, "/classify", content=air.tobytes()) for _ in range(40)]
            until(lambda: any(own.done() and own.result().status_code == 429 for own in answers))
            assert service.get("/healthz")
            engine.resume()
    assert {own.result().status_code for own in answers} == {200, 429}
    until(lambda: service.source()["bursts"] == 600)
    dropped = service.source()["dropped"]
    assert dropped > 0
    decided = service.history(600 - dropped)
    assert (len(decided), decided[-1]["start"] > 29.9 * len(air)) == (600 - dropped, True)


def test_stuck_clients_hold_nobody_up(serve):
    service, stuck = serve("sim:"), []
    upload = b"POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (64 << 20)
    listen = b"GET /events?waterfall=true HTTP/1.1\r\nHost: localhost\r\n\r\n"
    for sent in [upload + bytes((64 << 20) - 1)] * 2 + [listen, upload, b"GET /he", b""] * 20:
        stuck.append(socket.create_connection(("127.0.0.1", service.port), 45))
        stuck[-1].sendall(sent)
    time.sleep(2.5)
    assert verdicts(service.classify(sensors([0, 4]))) == [("known", "emitter-00"), ("unknown", None)]
    assert [client.recv(1) for client in stuck[-2:]] == [b"", b""]  # they are hung up on in the end
    for client in stuck:
        client.close()
