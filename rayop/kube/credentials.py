"""Where the API server is and who we are to it, kept current as tokens and certificates rotate."""

import os
import re
from datetime import UTC, datetime
from pathlib import Path

import anyio
import structlog
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config

from rayop import yamltext
from rayop.errors import StartupError
from rayop.kube.tls import Tls

log = structlog.get_logger()

RELOAD_SECONDS = 60.0  # As client-go rereads a token file.
RETRY_SECONDS = 1.0
LOAD_TIMEOUT = 30.0
DEFAULT_KUBECONFIG = "~/.kube/config"
POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Credentials:
    """Loading everything again is the one way that renews token files, exec plugins and OIDC alike."""

    def __init__(self, kubeconfig: str | None) -> None:
        self._kubeconfig = kubeconfig or os.environ.get("KUBECONFIG") or None
        self._context: str | None = None
        self._server: str | None = None
        self._lock = anyio.Lock()
        self._loaded_at = 0.0
        self._good_until = 0.0
        self.configuration = Configuration()
        self.tls = Tls()
        self.namespace = "default"

    async def load(self) -> None:
        try:
            await self._load()
        except Exception as error:  # Bad files and plugins surface as many types.
            raise StartupError(
                f"cannot load Kubernetes credentials ({_cause(error)}): "
                "set KUBECONFIG, pass --kubeconfig, or run in a pod with a service account"
            ) from error

    async def authorization(self) -> str | None:
        """The Authorization header for the next request."""
        if anyio.current_time() >= self._good_until:
            await self._renew()
        header: str | None = self.configuration.api_key.get("BearerToken")
        return header and header.strip()  # Token files often end in a newline.

    def rejected(self) -> None:
        """The server refused the token: fetch a new one soon, but not once for each request."""
        self._good_until = min(self._good_until, self._loaded_at + RETRY_SECONDS)

    async def _renew(self) -> None:
        async with self._lock:
            if anyio.current_time() < self._good_until:
                return
            try:
                await self._load()
            except Exception as error:  # The old token may have minutes left.
                log.warning("credentials_not_renewed", error=_cause(error))
                self._good_until = anyio.current_time() + RETRY_SECONDS

    async def _load(self) -> None:
        configuration, lifetime = Configuration(), RELOAD_SECONDS
        with anyio.fail_after(LOAD_TIMEOUT):
            if self._kubeconfig is None and "KUBERNETES_SERVICE_HOST" in os.environ:
                load_incluster_config(configuration, try_refresh_token=False)
                self.namespace = (await anyio.Path(POD_NAMESPACE).read_text()).strip()
            else:
                files = self._kubeconfig or DEFAULT_KUBECONFIG
                # Chosen once: `kubectl config use-context` must not redirect a running operator.
                self._context = self._context or _current_context(files)
                loader = await load_kube_config(files, self._context, configuration)
                self.namespace = (loader.current_context or {})["context"].get("namespace") or "default"
                if expiry := getattr(loader, "exec_plugin_expiry", None):
                    lifetime = max(RETRY_SECONDS, 0.8 * (expiry - datetime.now(UTC)).total_seconds())
        if self._server not in (None, configuration.host):
            raise ConfigException(f"they are now for {configuration.host}, not {self._server}")
        self.tls.follow(configuration)
        self.configuration, self._server = configuration, configuration.host
        self._loaded_at = anyio.current_time()
        self._good_until = self._loaded_at + lifetime


def _current_context(files: str) -> str:
    """kubectl takes it from the first file that has one. The library would take the last, and so another cluster."""
    present = [file for name in files.split(os.pathsep) if name and (file := Path(name).expanduser()).exists()]
    if not present:
        raise ConfigException(f"{files} does not exist")
    for file in present:
        if context := yamltext.load_mapping(file.read_text(encoding="utf-8")).get("current-context"):
            return str(context)
    raise ConfigException(f"{files} has no current-context")


def _cause(error: Exception) -> str:
    """One line. The library names a kubeconfig entry by printing all of it, token included, so that is cut."""
    return re.sub(r"\{'.*\}", "...", " ".join(str(error).split())) or type(error).__name__
