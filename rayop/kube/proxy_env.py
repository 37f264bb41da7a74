"""HTTP_PROXY, HTTPS_PROXY and NO_PROXY, read as Go programs read them, so that an operator's environment carries over.

The standard library's version knows no CIDR blocks, which is how NO_PROXY names a cluster's addresses.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_network

from yarl import URL

_Network = IPv4Network | IPv6Network


@dataclass(frozen=True, slots=True)
class _Exemption:
    place: _Network | str  # A domain with a leading dot stands for its subdomains only.
    port: str = ""

    @classmethod
    def parse(cls, entry: str) -> "_Exemption":
        if network := _network(entry):
            return cls(network)
        host, _, port = entry.rpartition(":") if ":" in entry else (entry, "", "")
        return cls(_network(host.strip("[]")) or host.removeprefix("*"), port)

    def covers(self, host: str, ip: _Network | None, port: int | None) -> bool:
        if self.port not in ("", str(port)):
            return False
        if not isinstance(self.place, str):
            return ip is not None and ip.network_address in self.place
        return ip is None and (host == self.place or host.endswith("." + self.place.removeprefix(".")))


@dataclass(frozen=True, slots=True)
class ProxyEnv:
    proxy: URL | None = None
    exemptions: tuple[_Exemption, ...] = ()

    @classmethod
    def read(cls, environ: Mapping[str, str], scheme: str = "http") -> "ProxyEnv":
        proxy = environ.get(f"{scheme.upper()}_PROXY") or environ.get(f"{scheme}_proxy")
        no_proxy = environ.get("NO_PROXY") or environ.get("no_proxy") or ""
        entries = no_proxy.lower().replace(",", " ").split()
        if not proxy or "*" in entries:
            return cls()
        exemptions = map(_Exemption.parse, ["localhost", "127.0.0.0/8", "::1", *entries])
        return cls(URL(proxy if "://" in proxy else f"http://{proxy}"), tuple(exemptions))

    def proxy_for(self, url: URL) -> URL | None:
        if self.proxy is None:
            return None
        host = (url.raw_host or "").lower()
        ip = _network(host) if ":" in host or host[-1:].isdigit() else None
        return None if any(exemption.covers(host, ip, url.port) for exemption in self.exemptions) else self.proxy


def _network(text: str) -> _Network | None:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return None
