"""Asking a service about the demo's emitters, and editing them."""

import statistics

from helpers import sensors

from emitterwatch.models.bundle import Bundle, locate

(DEMO,) = Bundle.load(locate("demo")).kinds


def names(service, which="emitters"):
    return [emitter["name"] for emitter in service.get("/emitters")[which]]


def sender_called(service, sender, air=None):
    """The name that three quarters of its bursts get, with no other name given."""
    found = [each["emitter"] for each in service.classify(sensors([sender] * 30, seed=9) if air is None else air)]
    name = statistics.mode(found)
    assert (found.count(name) >= 0.75 * len(found), set(found) <= {name, None}) == (True, True), found
    return name


def rename(service, name, new_name):
    return service.http.patch(f"/emitters/{name}", json={"name": new_name}).raise_for_status().json()


def enrol(service, name, sender):
    service.http.post(f"/emitters?name={name}", content=sensors([sender] * 12).tobytes()).raise_for_status()


def put(service, content):
    """A bundle's bytes, or one kind."""
    content = content if isinstance(content, bytes) else Bundle((content,)).to_bytes()
    return service.http.put("/model", content=content).raise_for_status().json()
