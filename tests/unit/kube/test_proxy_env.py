import pytest
from yarl import URL

from rayop.kube.proxy_env import ProxyEnv

CASES = {
    "everything is proxied": ("", "a.ns.svc:8265", True),
    "but not localhost": ("", "localhost:8265", False),
    "nor loopback": ("", "127.0.0.2:8265", False),
    "nor IPv6 loopback": ("", "[::1]:8265", False),
    "a star exempts all": ("x, *", "a.ns.svc:8265", False),
    "a domain covers itself": ("ns.svc", "ns.svc:8265", False),
    "and its subdomains": ("x , NS.svc", "a.ns.svc:8265", False),
    "but not a longer word": ("s.svc", "a.ns.svc:8265", True),
    "a leading dot covers subdomains": (".svc", "a.ns.svc:8265", False),
    "and only those": (".ns.svc", "ns.svc:8265", True),
    "a wildcard is a leading dot": ("*.svc", "a.ns.svc:8265", False),
    "a port must match": ("svc:80", "a.svc:8265", True),
    "and may": ("svc:8265", "a.svc:8265", False),
    "a block covers a pod": ("10.0.0.0/8", "10.1.2.3:8000", False),
    "and no other": ("10.0.0.0/8", "11.1.2.3:8000", True),
    "an IPv6 block": ("10.0.0.0/8,fd00::/8", "[fd00::1]:8000", False),
    "an IPv6 address with a port": ("[fd00::1]:8000", "[fd00::1]:8000", False),
    "a domain is no address": (".3", "10.1.2.3:8000", True),
}


@pytest.mark.parametrize(("no_proxy", "address", "proxied"), CASES.values(), ids=list(CASES))
def test_proxy_for(no_proxy, address, proxied):
    env = ProxyEnv.read({"http_proxy": "proxy:3128", "NO_PROXY": no_proxy})
    assert env.proxy_for(URL(f"http://{address}/")) == (URL("http://proxy:3128") if proxied else None)


def test_each_scheme_has_its_own_variable():
    assert ProxyEnv.read({"HTTP_PROXY": "plain"}, "https").proxy is None
    assert ProxyEnv.read({"HTTP_PROXY": "plain", "HTTPS_PROXY": "secure"}, "https").proxy == URL("http://secure")
