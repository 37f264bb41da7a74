"""A real Prometheus on loopback."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import msgspec

from rayop.kube.meta import Json
from sandbox import tools
from sandbox.shell import flags, free_ports

PROMTOOL = tools.PROMETHEUS / "usr/bin/promtool"


@dataclass(frozen=True)
class Prometheus:
    address: str

    async def query(self, query: str) -> list[Json]:
        """The samples of an instant query; none while the server is starting."""
        try:
            async with aiohttp.request("GET", f"http://{self.address}/api/v1/query", params={"query": query}) as answer:
                if answer.status == 503:
                    return []
                answer.raise_for_status()
                return [*(await answer.json())["data"]["result"]]
        except aiohttp.ClientConnectorError:
            return []


@contextmanager
def prometheus(folder: Path, job: str, targets: Sequence[str], rules: Path) -> Iterator[Prometheus]:
    """Scrape `targets`, each a host and port, and evaluate `rules`, twice a second."""
    tools.fetch_prometheus()
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": job, "static_configs": [{"targets": targets}]}],
    }
    (file := folder / "prometheus.json").write_bytes(msgspec.json.encode(config))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    options = {"config.file": file, "storage.tsdb.path": folder / "prometheus", "web.listen-address": address}
    with subprocess.Popen([tools.PROMETHEUS / "usr/bin/prometheus", "--log.level=warn", *flags(**options)]) as process:
        try:
            yield Prometheus(address)
        finally:
            process.kill()
