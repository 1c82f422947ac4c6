"""A receiver's URL, of which all but the scheme, host and port may be secret."""

from dataclasses import dataclass, field
from urllib.parse import SplitResult, urlsplit

from ...signals.errors import InputError


@dataclass(frozen=True)
class Address:
    url: SplitResult = field(repr=False)
    host: str
    port: int

    @staticmethod
    def parse(text: str, option: str, ports: dict[str, int]) -> "Address":
        """`ports` has the usual one of each scheme that is allowed."""
        forms = " or ".join(f"{scheme}://HOST:PORT" for scheme in ports)
        advice = f"give --{option} as {forms}; in a password, write / as %2F, ? as %3F and # as %23"
        try:
            url = urlsplit(text.strip())
            host = (url.hostname or "").encode("idna").decode()
            if url.scheme in ports and host.isprintable() and len(host.split()) == 1:
                return Address(url, host, url.port or ports[url.scheme])
        except ValueError:
            pass  # its text would show a part of the password
        raise InputError(advice)

    @property
    def shown(self) -> str:
        return f"{self.url.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
