from datetime import UTC, datetime

import pytest

from rayop.ray import jobs, serve
from rayop.ray.calls import CallFailed, Reading, Target, Verdict
from rayop.ray.poller import POLLS_PER_SECOND, backoff_delay, next_tick, repeat_delay

HEAD = Target.dashboard("ns", "svc", "svc.ns.svc.cluster.local:8265")
GET, SUBMIT, STOP = jobs.get_job(HEAD, "a"), jobs.submit_job(HEAD, {}), jobs.stop_job(HEAD, "a")
APPS, PUT, HEALTH = serve.get_applications(HEAD), serve.put_applications(HEAD, {}), serve.check_proxy(HEAD)
FROM_AGENT = b"RuntimeError: Request failed with status code 400: ValueError: "

ANSWERS = {
    "a job": (
        GET,
        200,
        b'{"type":"SUBMISSION","status":"FAILED","message":"oops","start_time":1,"end_time":2}',
        jobs.JobInfo("FAILED", "oops", 1, 2),
    ),
    "a job with nulls": (GET, 200, b'{"status":"PENDING","message":null,"end_time":null}', jobs.JobInfo("PENDING")),
    "an unknown job": (GET, 404, b"Job a does not exist", None),
    "a submission": (SUBMIT, 200, b'{"job_id":"a","submission_id":"a"}', Verdict()),
    "a repeated submission": (SUBMIT, 500, FROM_AGENT + b"Job with submission_id a already exists.", Verdict()),
    "a malformed submission": (SUBMIT, 400, b"TypeError: no\n", Verdict("TypeError: no")),
    "a submission that the agent refuses": (SUBMIT, 500, FROM_AGENT + b"no", Verdict(FROM_AGENT.decode() + "no")),
    "a stop": (STOP, 200, b'{"stopped":true}', Verdict()),
    "a stop of an unknown job": (STOP, 404, b"gone", Verdict("gone")),
    "applications": (
        APPS,
        200,
        b'{"applications":{"a":{"status":"RUNNING","message":"","deployments":{"d":{"status":"HEALTHY"}}}}}',
        serve.ServeDetails({"a": serve.Application("RUNNING", "", {"d": serve.Health("HEALTHY")})}),
    ),
    "a config": (PUT, 200, b"", Verdict()),
    "a bad config": (PUT, 400, b"ValidationError", Verdict("ValidationError")),
    "a healthy proxy": (HEALTH, 200, b"success", True),
    "a draining proxy": (HEALTH, 503, b"", False),
}


@pytest.mark.parametrize(("call", "status", "body", "value"), ANSWERS.values(), ids=list(ANSWERS))
def test_answers(call, status, body, value):
    assert call.decode(status, body) == value


FAILURES = {
    "an error with a JSON body is no job": (GET, 500, b'{"status":"SUCCEEDED"}', "HTTP 500"),
    "an object without a status": (GET, 200, b"{}", "not Ray's"),
    "an unknown status": (GET, 200, b'{"status":"FINE"}', "not Ray's"),
    "a web page": (GET, 200, b"<html>", "not Ray's"),
    "bytes that are not text": (GET, 200, b'{"status":"RUNNING","message":"\xff"}', "not Ray's"),
    "a web page takes no job": (SUBMIT, 200, b"<html>", "not Ray's"),
    "nor does it stop one": (STOP, 200, b"<html>", "not Ray's"),
    "nor does it take a config": (PUT, 200, b"<html>", "not Ray's"),
    "a redirect": (GET, 302, b"", "HTTP 302"),
    "a missing token": (SUBMIT, 401, b"Unauthorized", "HTTP 401: Unauthorized"),
    "an agent that is not up yet": (SUBMIT, 500, b"No available agent to submit job", "No available agent"),
    "a Serve controller that is away": (PUT, 503, b"", "HTTP 503"),
    "an object without applications": (APPS, 200, b"{}", "not Ray's"),
}


@pytest.mark.parametrize(("call", "status", "body", "said"), FAILURES.values(), ids=list(FAILURES))
def test_failures(call, status, body, said):
    with pytest.raises(CallFailed, match=said):
        call.decode(status, body)


def test_an_id_stays_one_path_segment():
    assert jobs.stop_job(HEAD, "a/b?c#d é").path == "/api/jobs/a%2Fb%3Fc%23d%20%C3%A9/stop"


def test_an_ipv6_pod_is_bracketed():
    assert Target.pod("ns", "head", "fd00::1", 8000) == Target("ns", "[fd00::1]:8000", "pods/head:8000")


def test_a_reading_answers_only_the_call_that_produced_it():
    readings = {"job": Reading(GET, datetime.now(UTC))}
    assert jobs.get_job(HEAD, "a").reading(readings, "job") is readings["job"]
    assert jobs.get_job(HEAD, "b").reading(readings, "job") is None
    assert jobs.get_job(HEAD, "a", epoch=1).reading(readings, "job") is None


DELAYS = {
    "a fresh answer is checked soon": (0, 2, 0.5),
    "a steady one less often": (30, 2, 1.0),
    "but never rarely": (86400, 2, 2.0),
    "a fleet shares the budget": (0, 2 * 2000, 2000 / POLLS_PER_SECOND),
}


@pytest.mark.parametrize(("unchanged_for", "wanted_rate", "delay"), DELAYS.values(), ids=list(DELAYS))
def test_repeat_delay(unchanged_for, wanted_rate, delay):
    assert repeat_delay(0.5, unchanged_for, wanted_rate) == delay


@pytest.mark.parametrize("delay", [0.01, 0.25, 0.5, 1.3, 4, 10])
def test_polls_share_ticks_that_keep_their_delay_within_a_sixteenth(delay):
    moments = [1000 + delay * step / 1000 for step in range(1000)]
    ticks = [next_tick(now, delay, 1.0) for now in moments]
    assert all(abs(tick - now - delay) <= delay / 15.99 for now, tick in zip(moments, ticks, strict=True))
    assert len(set(ticks)) <= max(17, 8 * delay + 1)


def test_backoff_grows_with_the_outage_up_to_a_cap():
    assert [backoff_delay(seconds) for seconds in (0, 2, 8, 3600)] == [0.25, 1, 4, 10]
