"""SoapySDR's C interface through ctypes, which works in any venv and with any Python."""

import ctypes.util
import os
from ctypes import CDLL, POINTER, Structure, byref, c_bool, c_char_p, c_double, c_int, c_long, c_longlong, c_size_t
from ctypes import c_void_p as c_handle
from functools import cache
from typing import Any

from ....signals.errors import InputError

RX = 1
TIMEOUT, OVERFLOW, CORRUPTION = -1, -4, -3
ENDED_ABRUPTLY = 8
BOOL, NUMBERS = 0, (1, 2)  # types of setting
INSTALL_HINT = (
    "SoapySDR 0.8 is not installed; on Debian or Ubuntu run"
    " `apt install --no-install-recommends libsoapysdr0.8 soapysdr0.8-module-rtlsdr` (or your radio's module),"
    " or set SOAPY_SDR_LIBRARY to the library's path"
)


class _Arguments(Structure):
    _fields_ = (("size", c_size_t), ("keys", POINTER(c_char_p)), ("values", POINTER(c_char_p)))


class _Range(Structure):
    _fields_ = (("low", c_double), ("high", c_double), ("step", c_double))


class _Setting(Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("key", "default", "name", "description", "units")),
        *(("type", c_int), ("range", _Range), ("count", c_size_t)),
        *((name, POINTER(c_char_p)) for name in ("choices", "choice_names")),
    )


_CHANNEL, _LENGTH = (c_handle, c_int, c_size_t), POINTER(c_size_t)
_SIGNATURES = {
    "enumerateStrArgs": (POINTER(_Arguments), c_char_p, POINTER(c_size_t)),
    "makeStrArgs": (c_handle, c_char_p),
    "unmake": (c_int, c_handle),
    "lastError": (c_char_p,),
    "getNumChannels": (c_size_t, c_handle, c_int),
    "setSampleRate": (c_int, *_CHANNEL, c_double),
    "getSampleRate": (c_double, *_CHANNEL),
    "getSampleRateRange": (POINTER(_Range), *_CHANNEL, _LENGTH),
    "getFrequencyRange": (POINTER(_Range), *_CHANNEL, _LENGTH),
    "setFrequencyCorrection": (c_int, *_CHANNEL, c_double),
    "getFrequencyCorrection": (c_double, *_CHANNEL),
    "getSettingInfo": (POINTER(_Setting), c_handle, _LENGTH),
    "getStreamArgsInfo": (POINTER(_Setting), *_CHANNEL, _LENGTH),
    "writeSetting": (c_int, c_handle, c_char_p, c_char_p),
    "readSetting": (c_char_p, c_handle, c_char_p),
    "listGains": (POINTER(c_char_p), *_CHANNEL, _LENGTH),
    "getGainElementRange": (_Range, *_CHANNEL, c_char_p),
    "setGainElement": (c_int, *_CHANNEL, c_char_p, c_double),
    "getGainElement": (c_double, *_CHANNEL, c_char_p),
    "setFrequency": (c_int, *_CHANNEL, c_double, c_handle),
    "getFrequency": (c_double, *_CHANNEL),
    "setGainMode": (c_int, *_CHANNEL, c_bool),
    "setGain": (c_int, *_CHANNEL, c_double),
    "getGain": (c_double, *_CHANNEL),
    "setAntenna": (c_int, *_CHANNEL, c_char_p),
    "getAntenna": (c_char_p, *_CHANNEL),
    "getNativeStreamFormat": (c_char_p, *_CHANNEL, POINTER(c_double)),
    "setupStream": (c_handle, c_handle, c_int, c_char_p, POINTER(c_size_t), c_size_t, c_handle),
    "activateStream": (c_int, c_handle, c_handle, c_int, c_longlong, c_size_t),
    "deactivateStream": (c_int, c_handle, c_handle, c_int, c_longlong),
    "closeStream": (c_int, c_handle, c_handle),
    "readStream": (c_int, c_handle, c_handle, POINTER(c_handle), c_size_t, POINTER(c_int), POINTER(c_longlong), c_long),
}


@cache
def library() -> CDLL:
    name = os.environ.get("SOAPY_SDR_LIBRARY") or ctypes.util.find_library("SoapySDR") or "libSoapySDR.so.0.8"
    try:
        loaded = CDLL(name)
    except OSError as error:
        raise InputError(INSTALL_HINT) from error
    loaded.SoapySDR_getABIVersion.restype = c_char_p
    if loaded.SoapySDR_getABIVersion() < b"0.8":  # setupStream had another signature before
        raise InputError(INSTALL_HINT)
    for function, (result, *arguments) in _SIGNATURES.items():
        entry = getattr(loaded, f"SoapySDRDevice_{function}")
        entry.restype, entry.argtypes = result, arguments
    loaded.SoapySDRKwargs_fromString.restype = _Arguments
    return loaded


def markup(arguments: dict[str, str]) -> bytes:
    return ",".join(f"{key}={value}" for key, value in arguments.items()).encode()


def free_list(items: Any, length: c_size_t) -> None:
    if isinstance(items, POINTER(_Setting)):
        library().SoapySDRArgInfoList_clear(items, length)
    elif isinstance(items, POINTER(c_char_p)):
        library().SoapySDRStrings_clear(byref(items), length)
    else:
        library().SoapySDR_free(items)


def list_devices(arguments: dict[str, str]) -> list[dict[str, str]]:
    count = c_size_t()
    found = library().SoapySDRDevice_enumerateStrArgs(markup(arguments), byref(count))
    devices = [
        {entry.keys[i].decode(errors="replace"): entry.values[i].decode(errors="replace") for i in range(entry.size)}
        for entry in (found[index] for index in range(count.value))
    ]
    library().SoapySDRKwargsList_clear(found, count)
    return devices
