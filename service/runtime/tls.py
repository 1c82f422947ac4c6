"""TLS for connections to a broker."""

import ssl
from pathlib import Path

from ...signals.formats.problems import naming


def client_context(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    with naming(ca or "the system's certificates"):
        context = ssl.create_default_context(cafile=ca)
    if cert:
        with naming(cert):
            context.load_cert_chain(cert, key)
    return context
