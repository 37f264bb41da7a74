"""Certificates, against real TLS servers."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from rayop.kube import credentials
from rayop.kube.client import connect
from rayop.kube.errors import ApiError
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


def bare_chain():
    """An authority, and a server's certificate and key, with no key identifiers: as Go made them before 1.15."""
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    issuer, now = x509.Name.from_rfc4514_string("CN=kubernetes"), datetime.now(UTC)

    def issue(subject, subject_key, extension):
        validity = now - timedelta(hours=1), now + timedelta(hours=1)
        draft = x509.CertificateBuilder(issuer, subject, subject_key.public_key(), 1 + (subject == issuer), *validity)
        signed = draft.add_extension(extension, critical=True).sign(authority_key, hashes.SHA256())
        return signed.public_bytes(Encoding.PEM)

    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    server = issue(x509.Name.from_rfc4514_string("CN=kube-apiserver"), key, address)
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return issue(issuer, authority_key, x509.BasicConstraints(ca=True, path_length=None)), server + private


async def test_an_older_clusters_certificates_are_trusted_as_go_would_and_a_strangers_are_not(tmp_path, monkeypatch):
    def as_from_python_3_13(*args, default=ssl.create_default_context, **options):
        context = default(*args, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    async def hello(_):
        return web.Response(text="hello")

    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    (authority, server), (stranger, _) = bare_chain(), bare_chain()
    (tmp_path / "server.pem").write_bytes(server)
    app, context = web.Application(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    app.router.add_get("/", hello)
    context.load_cert_chain(tmp_path / "server.pem")
    await (site := TestServer(app, host="127.0.0.1")).start_server(ssl=context)

    async def ask(trusted):
        (tmp_path / "ca.crt").write_bytes(trusted)
        cluster = {"server": str(site.make_url("")), "certificate-authority": str(tmp_path / "ca.crt")}
        async with connect(write_kubeconfig(tmp_path / "config", cluster, me={"token": "t"})) as client:
            return await client.request("GET", "/")

    async with site:
        assert await ask(authority) == b"hello"
        with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
            await ask(stranger)
