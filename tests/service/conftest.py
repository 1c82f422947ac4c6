import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, lacking, program


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Our own SoapySDR module, and a stand-in for the dongle's library under Debian's real RTL programs."""
    folder = tmp_path_factory.mktemp("drivers")
    if not Path("/usr/include/SoapySDR/Device.hpp").exists():
        lacking("libsoapysdr-dev")
    (folder / "modules").mkdir()
    compile_ = [program("g++"), "-std=c++17", "-shared", "-fPIC", "-o"]
    subprocess.run(
        [*compile_, folder / "modules/test.so", ROOT / "tests/service/soapy_module.cpp", "-lSoapySDR"], check=True
    )
    subprocess.run([*compile_, folder / "librtlsdr.so.0", ROOT / "tests/service/rtlsdr_stub.cpp"], check=True)
    return {"SOAPY_SDR_PLUGIN_PATH": str(folder / "modules"), "LD_LIBRARY_PATH": str(folder)}


@pytest.fixture(scope="session")
def dongle(built):
    """The same, where SoapySDR also has its RTL module."""
    script = "from emitterwatch.cli.checks import list_devices; print(list_devices({'driver': 'rtlsdr'}))"
    found = subprocess.check_output([sys.executable, "-c", script], env={**os.environ, **built}, text=True)
    return built if "rtlsdr" in found else lacking("soapysdr0.8-module-rtlsdr")
