"""Home Assistant's MQTT discovery: a device for each emitter, with its presence and its decoded readings."""

import re
from functools import lru_cache
from typing import Any

from msgspec import json

DISCOVERY = "homeassistant"
STATUS_TOPIC = f"{DISCOVERY}/status"
LOW_BATTERY = 0.2  # rtl_433's `battery_ok` is 0 or 1, or from some sensors a level between them

# rtl_433 ends a field's name with its unit. The first pattern that fits gives the device class and unit.
_MEASUREMENTS: list[tuple[str, str | None, str | None]] = [
    (r".+_C", "temperature", "°C"),
    (r".+_F", "temperature", "°F"),
    (r"humidity(_\d)?", "humidity", "%"),
    (r"moisture", "moisture", "%"),
    (r"battery_pct", "battery", "%"),
    (r".+_hPa", "atmospheric_pressure", "hPa"),
    (r".+_kPa", "pressure", "kPa"),
    (r".+_(PSI|psi)", "pressure", "psi"),
    (r".+_bar", "pressure", "bar"),
    (r"(wind|gust).*_km_h", "wind_speed", "km/h"),
    (r"(wind|gust).*_m_s", "wind_speed", "m/s"),
    (r"(wind|gust).*_mi_h", "wind_speed", "mph"),
    (r"rain.*_mm_h", "precipitation_intensity", "mm/h"),
    (r"rain.*_in_h", "precipitation_intensity", "in/h"),
    (r".+_lux|lux", "illuminance", "lx"),
    (r"uvi?", None, None),
    (r".+_mV", "voltage", "mV"),
    (r".+_V", "voltage", "V"),
    (r".+_A|current", "current", "A"),
    (r".+_W", "power", "W"),
    (r".+_cm", "distance", "cm"),
    (r".+_km", "distance", "km"),
    (r"co2_ppm", "carbon_dioxide", "ppm"),
    (r"pm2_5_ug_m3", "pm25", "µg/m³"),
    (r"pm10(_0)?_ug_m3", "pm10", "µg/m³"),
]
_TOTALS = [
    (r"rain_mm", "precipitation", "mm"),
    (r"rain_in", "precipitation", "in"),
    (r".+_kWh", "energy", "kWh"),
    (r"strike_count|consumption(_data)?", None, None),
]
_ANGLES = [(r".+_deg", None, "°")]  # of which a mean would be wrong
_SENSORS = {"measurement": _MEASUREMENTS, "total_increasing": _TOTALS, None: _ANGLES}  # by state class
_SWITCHES = {"contact_open": "opening", "motion": "motion", "tamper": "tamper", "leak_detected": "moisture"}
_UNIT = re.compile(r"_(C|F|pct|[hk]Pa|PSI|psi|bar|(km|mi|mm|in)_h|m_s|lux|m?V|A|W|[ckm]m|in|ppm|ug_m3|kWh|deg|ok)$")

Entity = tuple[str, dict[str, str]]  # the component, and its settings


def _binary(name: str, device_class: str, on: str) -> Entity:
    template = f"{{{{ 'ON' if {on} else 'OFF' }}}}"
    return "binary_sensor", {"name": name, "device_class": device_class, "value_template": template}


@lru_cache(1024)
def _entity(field: str) -> Entity | None:
    """For a numeric field of a reading."""
    if not re.fullmatch(r"\w{1,64}", field, re.ASCII):  # it goes into a topic and a template
        return None
    name, value = _UNIT.sub("", field).replace("_", " ").capitalize(), f"value_json.decoded['{field}']"
    if field == "battery_ok":
        return _binary(name, "battery", f"{value} < {LOW_BATTERY}")
    if field in _SWITCHES:
        return _binary(name, _SWITCHES[field], value)
    for state_class, rules in _SENSORS.items():
        for pattern, device_class, unit in rules:
            if re.fullmatch(pattern, field):
                given = {"device_class": device_class, "unit_of_measurement": unit, "state_class": state_class}
                settings = {key: text for key, text in given.items() if text}
                return "sensor", {"name": name, "value_template": f"{{{{ {value} }}}}", **settings}
    return None


def numeric_fields(decoded: dict[str, Any]) -> tuple[str, ...]:
    return tuple(field for field, value in decoded.items() if isinstance(value, int | float))


def discovery(prefix: str, emitter_id: str, name: str, model: Any, fields: tuple[str, ...]) -> dict[str, bytes]:
    """Payloads by topic. Topics and unique ids hold the emitter's permanent id, never its name or its claimed id."""
    state_topic, service = f"{prefix}/emitters/{emitter_id}", {"topic": f"{prefix}/status"}
    heard = {"topic": state_topic, "value_template": "{{ 'online' if value_json.present else 'offline' }}"}
    device = {"identifiers": [f"{prefix}_{emitter_id}"], "name": name, **({"model": str(model)} if model else {})}
    entities = {field: entity for field in fields if (entity := _entity(field))}
    entities["presence"] = _binary("Presence", "presence", "value_json.present")
    return {
        f"{DISCOVERY}/{component}/{prefix}/{emitter_id}_{field}/config": json.encode(
            {
                **settings,
                "unique_id": f"{prefix}_{emitter_id}_{field}",
                "state_topic": state_topic,
                "availability": [service] if field == "presence" else [service, heard],
                "availability_mode": "all",
                "device": device,
                "origin": {"name": "emitterwatch"},
            }
        )
        for field, (component, settings) in entities.items()
    }
