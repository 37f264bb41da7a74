"""The TLS context for the API server, made anew when a certificate on disk has changed."""

import ssl
from pathlib import Path

from kubernetes_asyncio.client import Configuration


class Tls:
    """The library makes its context once. aiohttp pools connections by context, so a new one retires the old ones."""

    def __init__(self) -> None:
        self.context: ssl.SSLContext | bool = True
        self._made_from: list[bytes] | None = None

    def follow(self, configuration: Configuration) -> None:
        files = (configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file)
        contents = [Path(file).read_bytes() for file in files if file]
        if contents != self._made_from:
            self.context, self._made_from = _context(configuration), contents


def _context(configuration: Configuration) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    if configuration.cert_file:
        context.load_cert_chain(configuration.cert_file, configuration.key_file)
    if not configuration.verify_ssl:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # From 3.13 on, Python refuses certificates without key identifiers. Go accepts them, and older clusters have them.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
