"""What is asked of Ray Serve, and what its answers lead to."""

import json
from dataclasses import replace

import pytest

from rayop.controllers.conditions import find
from rayop.controllers.plan import Context, Sighting
from rayop.controllers.rayservice.plan import plan
from rayop.ray.calls import CallFailed, Verdict
from rayop.ray.poller import repeat_delay
from rayop.ray.serve import Application, ServeDetails
from rayop.resources.serve_secret import SUBMITTING, serve_secret
from tests.support.rayservice_snapshots import (
    NEW,
    NOW,
    OLD,
    ago,
    answered,
    child,
    cluster,
    head,
    snapshot,
    steps,
    version,
)
from tests.support.rayservices import serve_config

RUNNING, EMPTY = ServeDetails({"app": Application("RUNNING")}), ServeDetails({})
ON_V1, ON_V2 = cluster(OLD, version(1)), cluster(NEW, version(2))


def given(one, config, *, doubted=False):
    secret = serve_secret(one, serve_config(config))
    secret["metadata"]["annotations"] |= {SUBMITTING: "true"} if doubted else {}
    return child(secret)


def serving(config, secret, *, read=False):
    text = serve_config(config) if config.isdigit() else config
    context = Context(NOW, sightings={target: Sighting(found, NOW) for target, found in secret.items() if read})
    return snapshot(version(1, serveConfigV2=text), ON_V1, children=secret, context=context)


def submitted(planned):
    bodies = [json.loads(call.body) for call in planned.calls.values() if call.method == "PUT"]
    return [body["applications"][0]["args"]["v"] for body in bodies]


SUBMISSIONS = {
    "a cluster's first config": (serving("1", {}), EMPTY, ["1"], []),
    "nothing is sent again after a restart": (serving("1", given(ON_V1, "1")), RUNNING, [], []),
    "nor to an application that failed": (
        serving("1", given(ON_V1, "1")),
        ServeDetails({"app": Application("DEPLOY_FAILED")}),
        [],
        [],
    ),
    "an edit is noted first": (serving("2", given(ON_V1, "1")), RUNNING, [], ["Update"]),
    "and then sent": (serving("2", given(ON_V1, "1", doubted=True)), RUNNING, ["2"], []),
    "an edit that was undone may have arrived": (serving("1", given(ON_V1, "1", doubted=True)), RUNNING, ["1"], []),
    "a head that came back empty": (serving("1", given(ON_V1, "1")), EMPTY, ["1"], []),
    "a capacity that is left from an upgrade": (
        serving("1", given(ON_V1, "1")),
        ServeDetails(RUNNING.applications, 40.0),
        ["1"],
        [],
    ),
    "an unparsable edit": (serving("a: [", given(ON_V1, "1")), RUNNING, [], []),
    "beside one, the stored config is read": (serving("a: [", given(ON_V1, "1")), EMPTY, [], ["Fetch"]),
    "and restored": (serving("a: [", given(ON_V1, "1"), read=True), EMPTY, ["1"], []),
    "a config with no application is not sent for ever": (
        serving("applications: []", child(serve_secret(ON_V1, "applications: []"))),
        EMPTY,
        [],
        [],
    ),
}


@pytest.mark.parametrize(("seen", "details", "sent", "on_secret"), SUBMISSIONS.values(), ids=list(SUBMISSIONS))
def test_submissions(seen, details, sent, on_secret):
    planned = plan(answered(seen, {"applications": details}))
    assert (submitted(planned), [step.action for step in steps(planned, "Secret")]) == (sent, on_secret)


@pytest.mark.parametrize(("verdict", "stores", "notices"), [(Verdict(), 1, 1), (Verdict("no"), 0, 0)])
def test_only_an_accepted_config_is_stored_and_announced_once(verdict, stores, notices):
    seen = answered(serving("1", {}), {"submission": verdict})
    planned = plan(seen)
    assert (len(steps(planned, "Secret")), len(planned.notices), submitted(planned)) == (stores, notices, [])
    assert plan(answered(seen, {})).notices == []


def test_a_submission_is_answered_before_the_next_is_sent():
    first = answered(serving("1", {}), {})
    second = replace(serving("2", {}), exchanges=first.exchanges)
    assert submitted(plan(second)) == ["1"]
    assert submitted(plan(answered(second, {"submission": Verdict()}))) == ["2"]


def test_a_record_is_doubted_if_ray_has_accepted_something_else_since():
    sent = answered(answered(serving("2", {}), {"submission": Verdict()}), {})
    planned = plan(replace(serving("1", given(ON_V1, "1")), exchanges=sent.exchanges))
    [update] = steps(planned, "Secret")
    assert update.patch["metadata"]["annotations"] == {SUBMITTING: "true"}


@pytest.mark.parametrize(("seconds", "reasons"), [(2, []), (3, ["FailedToUpdateServeApplications"])])
def test_a_submission_that_fails_is_kept_up_and_reported_if_that_lasts(seconds, reasons):
    planned = plan(answered(serving("1", {}), {"submission": {"failure": "HTTP 503", "failing_since": ago(seconds)}}))
    assert ([event.reason for event in planned.events], submitted(planned)) == (reasons, ["1"])


def test_an_outgoing_cluster_whose_config_is_unknown_is_never_given_its_successors():
    seen = snapshot(version(2, serveConfigV2=serve_config("2")), ON_V1, ON_V2, pods={NEW: []})
    planned = plan(answered(seen, {"applications": EMPTY}))
    assert ([event.reason for event in planned.events], submitted(planned)) == (["ServeConfigUnavailable"], [])


QUOTES = {
    "a URL's password": ("no https://me:hunter2@example.com/a.zip", "no https://example.com/a.zip"),
    "a signed URL": ("no 'https://example.com/a.zip?X-Sig=hunter2&b=c' here", "no 'https://example.com/a.zip' here"),
    "Pydantic's input": ("bad [type=int, input_value={'key': 'hunter2'}, input_type=dict]", "bad [type=int]"),
    "nothing of the kind": ("is it me@example.com? See https://example.com/@a",) * 2,
}


@pytest.mark.parametrize(("said", "kept"), QUOTES.values(), ids=list(QUOTES))
def test_credentials_that_ray_quotes_are_dropped(said, kept):
    calls = plan(serving("1", {})).calls
    health = {"status": "DEPLOY_FAILED", "message": said}
    answer = json.dumps({"applications": {"app": {**health, "deployments": {"one": health}}}})
    app = calls[f"{OLD} applications"].decode(200, answer.encode()).applications["app"]
    put = calls[f"{OLD} submission"]
    with pytest.raises(CallFailed) as failure:
        put.decode(500, said.encode())
    assert app.message == app.deployments["one"].message == put.decode(400, said.encode()).refusal == kept
    assert str(failure.value) == f"HTTP 500: {kept}"


def test_a_standing_warning_does_not_hide_a_failed_application():
    text = serve_config(http_options={"port": 9000})
    failed = ServeDetails({"app": Application("DEPLOY_FAILED")})
    planned = plan(answered(serving(text, child(serve_secret(ON_V1, text))), {"applications": failed}))
    attention = find(planned.status.conditions, "NeedsAttention")
    assert (attention.reason, "http_options.port" in attention.message) == ("ApplicationFailed", True)


def selected(planned):
    return {step.body["spec"]["selector"]["ray.io/cluster"] for step in steps(planned, "Service")}


def test_the_switch_needs_a_read_that_was_made_after_the_submission():
    seen = snapshot(version(2, serveConfigV2=serve_config("2")), ON_V1, ON_V2, children=given(ON_V2, "1", doubted=True))
    seen = answered(seen, {"applications": RUNNING})
    assert selected(plan(seen)) == {OLD}
    seen = answered(seen, {"submission": Verdict()})
    assert selected(plan(seen)) == {OLD}
    planned = plan(answered(seen, {"applications": RUNNING}))
    assert selected(planned) == {NEW}
    assert planned.status.active_service_status.ray_cluster_name == OLD  # Until the Services have been written.


def test_the_switch_is_not_made_on_an_earlier_config():
    seen = snapshot(version(2, serveConfigV2="a: ["), ON_V1, ON_V2, children=given(ON_V2, "1"))
    assert selected(plan(answered(seen, {"applications": RUNNING}))) == {OLD}


def test_a_stable_service_is_polled_seldom_but_within_ten_seconds():
    calls = plan(answered(serving("1", given(ON_V1, "1")), {"applications": RUNNING})).calls
    delays = {call.path: repeat_delay(call.interval, 3600, 1) for call in calls.values()}
    assert delays == {"/api/serve/applications/?api_type=declarative": 6, "/-/healthz": 4}


MISSED = {"failure": "no answer within 2 s", "failing_since": NOW}
LABELS = {
    "a healthy proxy joins": ({"serve": "false"}, True, "true"),
    "it stays": ({}, True, None),
    "a draining one leaves": ({}, False, "false"),
    "one miss is forgiven": ({}, MISSED, None),
    "a second is not": ({}, MISSED | {"failing_since": ago(3)}, "false"),
    "a restart of the operator changes nothing": ({}, None, None),
    "a head that has stopped leaves": ({"running": False}, None, "false"),
}


@pytest.mark.parametrize(("pod", "answer", "label"), LABELS.values(), ids=list(LABELS))
def test_the_heads_label(pod, answer, label):
    seen = snapshot(version(1), ON_V1, pods={OLD: [head(OLD, **pod)]})
    planned = plan(answered(seen, {} if answer is None else {"proxy": answer}))
    assert [step.patch["metadata"]["labels"]["ray.io/serve"] for step in steps(planned, "Pod")] == [label] * bool(label)


def test_the_heads_check_uses_its_serve_port_and_brackets_an_ipv6_address():
    manifest = version(1)
    container = manifest["spec"]["rayClusterConfig"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    container["ports"] = [{"name": "serve", "containerPort": 9000}]
    planned = plan(snapshot(manifest, cluster(OLD, manifest), pods={OLD: [head(OLD, ip="fd00::1")]}))
    assert planned.calls[f"{OLD} proxy"].target.address == "[fd00::1]:9000"
