"""Submit a RayJob to Ray at most once, and print its log. Runs as `python -c` in the Ray image, Python 3.7 or newer."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import time
from typing import Any
from urllib.parse import quote
from urllib.request import urlopen

PAUSE = 2
SUBMIT_TRIES = 5
STATUS_TRIES = 150


def wait_for_head(address: str) -> None:
    while True:
        try:
            if b"success" in urlopen(address + "/api/gcs_healthz", timeout=10).read():
                return
        except Exception as error:
            print(f"Waiting for Ray at {address}: {error}")
        time.sleep(PAUSE)


def lend_variables(job: dict[str, Any], lent: dict[str, str | None]) -> None:
    for name, reference in lent.items():
        if name in os.environ:
            env = job.setdefault("runtime_env", {})
            env["env_vars"] = {name: os.environ[name], **(env.get("env_vars") or {})}
            if reference:
                job["entrypoint"] = job["entrypoint"].replace(reference, os.environ[name])


def status_of(client: Any, job_id: str) -> Any:
    try:
        return client.get_job_status(job_id)
    except RuntimeError as error:
        if "status code 404" not in str(error):
            raise
    return None


def submit(client: Any, job_id: str, job: dict[str, Any]) -> None:
    for tries_left in reversed(range(SUBMIT_TRIES)):
        try:
            if status_of(client, job_id) is None:
                print("Submitted job", client.submit_job(**job))
            return
        except (RuntimeError, OSError) as error:
            if not tries_left:
                raise
            print(f"Submitting again after: {error}")
            time.sleep(PAUSE)


async def follow(client: Any, job_id: str) -> Any:
    """The final status, or None if Ray lost the job. A dropped stream is taken up where it broke."""
    printed, failures, drained = 0, 0, False
    while failures < STATUS_TRIES:
        try:
            status = status_of(client, job_id)
            if status is None or (drained and status.is_terminal()):
                return status
            await asyncio.sleep(PAUSE if drained else 0)
            seen, failures, drained = 0, 0, status.is_terminal()
            async for text in client.tail_job_logs(job_id):
                print(text[max(0, printed - seen) :], end="")
                seen += len(text)
                printed = max(printed, seen)
            drained = True
        except Exception as error:
            print(f"Reconnecting to the log after: {error}", file=sys.stderr)
            failures += 1
            await asyncio.sleep(PAUSE)
    return None


def main(order: dict[str, Any]) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Process 1 ignores it otherwise.
    wait_for_head(order["address"])
    from ray.job_submission import JobSubmissionClient  # type: ignore[import-not-found]

    client = JobSubmissionClient(order["address"], headers=json.loads(os.environ.get("RAY_JOB_HEADERS", "null")))
    job, job_id = order["job"], quote(order["job"]["submission_id"], safe="")
    lend_variables(job, order["lent"])
    submit(client, job_id, job)
    status = asyncio.run(follow(client, job_id))
    print(f"The job ended as {status}" if status else "Ray has lost the job")
    # A submitter that is restarted on failure must not fail now: its successor could run the job again.
    return int(not order["restartable"] and status not in ("SUCCEEDED", "STOPPED"))


if __name__ == "__main__":
    sys.exit(main(json.loads(sys.argv[1])))
