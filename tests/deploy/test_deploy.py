import json
import re
import shutil
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
import yaml
from helpers import ROOT, free_port, program, refusal, run, until

from emitterwatch.service.settings import Settings

DEPLOY = ROOT / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/emitterwatch.json").read_text())


def test_every_rule_is_tested():
    tests = Path(__file__).with_name("alerts_test.yml")
    subprocess.run([program("promtool"), "test", "rules", tests], check=True)
    rules = re.findall(r"alert: (\w+)", (DEPLOY / "alerts.yml").read_text())
    assert rules == re.findall(r'alertname="(\w+)"', tests.read_text())


def test_a_stranger_reaches_a_webhook_and_every_panel_has_data(serve, spawn, nats_server, tmp_path):
    prometheus, alertmanager, received = program("prometheus"), program("prometheus-alertmanager"), []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.extend(json.loads(self.rfile.read(int(self.headers["content-length"])))["alerts"])
            self.send_response(200)
            self.end_headers()

    service = serve("sim:?stranger_after=0", more=["--token-file", tmp_path / "token", "--nats", nats_server().url])
    scraping, routing = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    changes = {"emitterwatch:8000": f"127.0.0.1:{service.port}", "alertmanager:9093": routing, "5s": "1s"}
    text = (DEPLOY / "prometheus.yml").read_text()
    for old, new in {**changes, "/secrets": str(tmp_path), "alerts.yml": str(DEPLOY / "alerts.yml")}.items():
        text = text.replace(old, new)
    (tmp_path / "p.yml").write_text(text)

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        routes = yaml.safe_load((DEPLOY / "alertmanager.yml").read_text())
        routes["receivers"][0]["webhook_configs"] = [{"url": f"http://127.0.0.1:{hook.server_port}"}]
        (tmp_path / "a.yml").write_text(yaml.dump(routes))
        spawn(
            alertmanager,
            "--config.file=a.yml",
            "--storage.path=a",
            f"--web.listen-address={routing}",
            "--cluster.listen-address=",
            cwd=tmp_path,
        )
        spawn(
            prometheus, "--config.file=p.yml", "--storage.tsdb.path=p", f"--web.listen-address={scraping}", cwd=tmp_path
        )
        until(lambda: received, 60)
        hook.shutdown()
    assert [alert["labels"]["alertname"] for alert in received] == ["UnknownEmitter"]

    def query(expression):
        answer = httpx.get(f"http://{scraping}/api/v1/query", params={"query": expression}, trust_env=False)
        return [own for own in answer.json()["data"]["result"] if own["value"][1] != "NaN"]

    for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
        assert until(lambda target=target: query(target["expr"].replace("$__rate_interval", "1m")))
    assert all(map(query, re.findall(r"emitterwatch_\w+", (DEPLOY / "alerts.yml").read_text())))


def test_every_panel_uses_the_provisioned_datasource():
    (source,) = yaml.safe_load((DEPLOY / "grafana/datasources/prometheus.yml").read_text())["datasources"]
    assert {panel["datasource"]["uid"] for panel in DASHBOARD["panels"]} == {source["uid"]}


def composed(*more):
    line = [program("docker-compose"), "-f", "docker-compose.yml", *more, "--profile", "cluster", "config"]
    return yaml.safe_load(subprocess.run(line, cwd=ROOT, capture_output=True, check=True).stdout)["services"]


def test_the_cluster_profiles_commands_and_settings_work_together(serve, node, spawn, tmp_path):
    services, port = composed(), free_port()

    def here(text):
        text = text.replace("/secrets", str(tmp_path)).replace("/data", str(tmp_path)).replace("$$", "$")
        text = text.replace("exec nats-server", f"exec {program('nats-server')} -a 127.0.0.1")
        return text.replace("nats:4222", "127.0.0.1:4222").replace("4222", str(port))

    settings = {
        name: {key: here(value) for key, value in services[name]["environment"].items()}
        for name in ("worker", "sensor")
    }
    service = serve(env=settings["worker"])
    spawn(*map(here, services["nats"]["command"]))
    for name, env in settings.items():
        node(*services[name]["command"], env=env)
    assert service.history(2)[0]["source"] == "sensor"
    assert "Authorization" in refusal("worker", "--nats", here("nats://nats:4222"))


@pytest.mark.parametrize("extra", ["deploy/compose.usb.yml", "deploy/compose.gpu.yml"])
def test_compose_is_valid_and_all_it_names_exists(extra):
    services = composed("-f", extra)
    dockerfile = (ROOT / "Dockerfile").read_text()
    for role, service in services.items():
        hosts = {port["host_ip"] for port in service.get("ports", [])}
        assert hosts == (set() if role in ("worker", "sensor") else {"127.0.0.1"})
        binds = [
            own["source"] for own in service["volumes"] if own["type"] == "bind" and own["source"] != "/dev/bus/usb"
        ]
        assert all(Path(source).exists() for source in binds)
        if "build" in service:
            assert f"AS {service['build']['target']}\n" in dockerfile
            assert {
                name.removeprefix("EMITTERWATCH_").lower() for name in service["environment"]
            } <= Settings.model_fields.keys()
        else:
            assert re.search(r":v?\d+\.\d+\.\d+(-alpine)?$", service["image"])
            port, probe = service["ports"][0]["target"], service["healthcheck"]["test"][-1]
            assert probe == str(port) if role == "nats" else f":{port}/" in probe
    addresses = "".join(path.read_text() for path in DEPLOY.rglob("prometheus.yml"))
    for name, port in re.findall(r"(\w+):(\d{4})", addresses):
        assert services[name]["ports"][0]["target"] == int(port)


def test_the_overrides_reach_the_cluster_profile(monkeypatch):
    monkeypatch.setenv("USB_GID", "987")
    services = composed("-f", "deploy/compose.gpu.yml", "-f", "deploy/compose.usb.yml")
    for role in ("emitterwatch", "worker"):
        service = services[role]
        assert (service["build"]["target"], service["environment"]["EMITTERWATCH_DEVICE"]) == ("cuda", "cuda")
        assert service["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]
        assert "EMITTERWATCH_NATS_TOKEN_FILE" in service["environment"]
    for role in ("emitterwatch", "sensor"):
        service = services[role]
        assert {volume["target"] for volume in service["volumes"]} >= {"/dev/bus/usb", "/data", "/secrets"}
        assert (service["device_cgroup_rules"], service["group_add"]) == (["c 189:* rw"], ["987"])
    assert services["sensor"]["build"]["target"] == "cpu"


def test_the_udev_rule_the_unit_and_the_manual_agree_on_the_group():
    (rules,), manual = DEPLOY.glob("*.rules"), (ROOT / "docs/deployment.md").read_text()
    (group,) = re.findall(r"^SupplementaryGroups=(.+)$", (DEPLOY / "emitterwatch.service").read_text(), re.M)
    ids = r'ATTR\{idVendor\}=="([\da-f]{4})", ATTR\{idProduct\}=="([\da-f]{4})"'
    lines = re.findall(r"^[^#\n].*", rules.read_text(), re.M)
    matches = [re.fullmatch(rf'SUBSYSTEM=="usb", {ids}, MODE="0660", GROUP="{group}"', line) for line in lines]
    assert all(matches)
    assert ("0bda", "2838") in [match.groups() for match in matches]
    assert f"groupadd --system --force {group}" in manual
    assert f"deploy/{rules.name}" in manual


@pytest.mark.parametrize("target", ["demo", "install", "test", "check"])
def test_only_the_demo_installs_without_the_extras(target, tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)

    def installs():
        plan = subprocess.check_output([program("make"), "--dry-run", target], cwd=tmp_path, text=True)
        return re.findall(r"pip install (.+)", plan)

    everything = ['--constraint constraints.txt --editable ".[train,gpu,dev]"']
    assert installs() == (["--editable ."] if target == "demo" else everything)
    (tmp_path / ".venv").mkdir()
    subprocess.run([program("make"), "--touch", ".venv/base"], cwd=tmp_path, check=True)
    assert installs() == ([] if target == "demo" else everything)


def test_the_dockerfile_and_the_unit_name_what_exists():
    dockerfile = (ROOT / "Dockerfile").read_text()
    copied = {name for line in re.findall(r"^COPY (.+) \S+$", dockerfile, re.M) for name in line.split()}
    assert all((ROOT / name).exists() for name in copied)
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values()
    assert copied >= {folder.split("/")[0] for folder in folders}
    assert {name.lower() for name in re.findall(r"EMITTERWATCH_(\w+)", dockerfile)} <= Settings.model_fields.keys()
    assert dockerfile.count("USER emitterwatch") == 2
    settings = Settings(**tomllib.loads((DEPLOY / "emitterwatch.toml").read_text()))
    assert f"EXPOSE {settings.port}" in dockerfile
    usage = run("serve", "--help").stdout
    assert all(option in usage for option in re.findall(r"--[\w-]+", (DEPLOY / "emitterwatch.service").read_text()))
