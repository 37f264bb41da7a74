"""Client certificates, against a TLS server that answers with the one that it was shown."""

import ssl

from aiohttp import web
from aiohttp.test_utils import TestServer

from rayop.kube import credentials
from rayop.kube.client import connect
from sandbox.credentials import self_signed
from tests.support.identities import write_kubeconfig


async def echo_certificate(request):
    shown = request.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
    return web.Response(text=ssl.DER_cert_to_PEM_cert(shown))


async def test_a_rotated_certificate_is_used_and_half_a_rotation_is_outlasted(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "RELOAD_SECONDS", 0)
    monkeypatch.setattr(credentials, "RETRY_SECONDS", 0)
    old, old_key = self_signed("127.0.0.1")
    monkeypatch.setattr("sandbox.credentials.CONTEXT", "renewed")  # A server finds an authority by its name.
    new, new_key = self_signed("127.0.0.1")
    (server := tmp_path / "server.pem").write_text(old + old_key)
    (certificate := tmp_path / "client.crt").write_text(old)
    (key := tmp_path / "client.key").write_text(old_key)

    app = web.Application()
    app.router.add_get("/", echo_certificate)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cadata=old + new)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(server)
    await (site := TestServer(app, host="127.0.0.1")).start_server(ssl=context)

    cluster = {"server": str(site.make_url("")), "certificate-authority": str(server)}
    user = {"client-certificate": str(certificate), "client-key": str(key)}
    async with site, connect(write_kubeconfig(tmp_path / "config", cluster, me=user)) as client:
        assert await client.request("GET", "/") == old.encode()
        certificate.write_text(new)
        assert await client.request("GET", "/") == old.encode()
        key.write_text(new_key)
        assert await client.request("GET", "/") == new.encode()
