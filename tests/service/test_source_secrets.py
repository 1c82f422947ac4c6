import os
from urllib.parse import quote

import pytest
from helpers import free_port, refusal, run, until
from hypothesis import given
from hypothesis import strategies as st

from emitterwatch.service.ingest.sources.url import SourceUrl
from emitterwatch.signals.errors import InputError

SECRET = "hunter2"


@given(st.text("/?&=:@#%1 ", max_size=4), st.sampled_from(["rtltcp", "zmq+tcp", "file"]))
def test_no_part_of_a_password_is_shown_whatever_it_holds(marks, scheme):
    for password in (f"{SECRET}{marks}{SECRET}", f"12{marks}{SECRET}"):
        try:
            url = SourceUrl.parse(f"{scheme}://user:{password}@127.0.0.1:1234")
            said = f"{url.shown} {url.name} {url.path} {url!r}"
        except InputError as error:
            said = str(error)
        assert SECRET not in said


@pytest.mark.parametrize(
    ("option", "shown"),
    [
        (f"Password={SECRET}", "Password=***"),
        (f"api_key={SECRET}", "api_key=***"),
        (f"pa%73s={SECRET}", "pass=***"),
        (f"remote=tcp://user:{SECRET}@host", "remote=tcp://***@host"),
        (f"remote={quote(f'tcp://user:{SECRET}@host', safe='')}", "remote=tcp://***@host"),
        (f"uri=user:{SECRET}@host", "uri=***@host"),
        ("name=me@roof&key=iq&gain=30", "name=me@roof&key=iq&gain=30"),
    ],
)
def test_only_secret_options_are_masked(option, shown):
    assert SourceUrl.parse(f"soapy://?driver=test&{option}").shown == f"soapy://?driver=test&{shown}"


def test_no_secret_reaches_answers_logs_commands_or_workers(built, serve, tmp_path):
    port, env = free_port(), {**os.environ, **built}
    tuning = "rate=250k&freq=433.92M"
    urls = [f"rtltcp://user:{SECRET}@127.0.0.1:{port}?{tuning}", f"soapy://?driver=test&password={SECRET}&{tuning}"]
    service = serve(*urls, f"zmq+tcp://user:{SECRET}@127.0.0.1:{port}", env=built)
    until(lambda: "no login" in service.log.read_text() and "cannot reach" in service.log.read_text())
    assert service.source()["url"] == f"rtltcp://***@127.0.0.1:{port}?{tuning}"
    said = [service.http.get(path).text for path in ("/sources", "/metrics", "/readyz")]
    said += [" ".join(worker.cmdline()) for worker in service.workers()]
    said += [service.log.read_text(), refusal("serve", "--model", "demo", "--source", f"{urls[0]}&gian=3")]
    for url in urls:
        result = run("record", tmp_path / "data", "--source", url, "--seconds", 0.1, env=env, ok=False)
        said += [result.stdout, result.stderr]
    result = run("doctor", "--source", urls[1], "--seconds", 0.1, env=env, ok=False)
    assert "password=***" in result.stdout
    assert SECRET not in "".join([*said, result.stdout, result.stderr])
