"""Generated shell, run by a real one."""

import pytest

from tests.unit.resources.specs import HOST, cluster, container, head, worker

OVERWRITE = "ray.io/overwrite-container-cmd"


def ray(command=(), args=(), **settings):
    return container(head(cluster({"ray": {"command": command, "args": args}}), **settings))


BEFORE_RAY = {
    "nothing": ([], [], []),
    "words of one line": (["record", "a"], ["&&", "record", "b"], [["a"], ["b"]]),
    "a line in one word": ([], ["record 'a b' c"], [["a b", "c"]]),
    "a bash script": (["bash", "-c"], ["record a b"], [["a", "b"]]),
    "a script after --": (["/bin/bash", "-c", "--"], ["record 'a b'; record c"], [["a b"], ["c"]]),
    "a script for sh": (["/bin/sh", "-ec", "record a b"], [], [["a", "b"]]),
    "a script after an option's value": (["bash", "-eo", "pipefail", "-c", "record a b"], [], [["a", "b"]]),
    "a script with arguments": (["bash", "-c", 'record "$1"'], ["name", "a b"], [["a b"]]),
    "a script behind a wrapper": (["env", "X=1", "sh", "-c"], ['record "$1" $X', "name", "a b"], [["a b", "1"]]),
    "a script inside a line": (["true", "&&", "sh", "-c", "record a b", "&&", "record c"], [], [["a", "b"], ["c"]]),
    "a script that starts a line": (["sh", "-c", "record a b", "&&", "record c"], [], [["a", "b"], ["c"]]),
    "a script that the user quoted": (["bash", "-c", "'record a b'"], [], [["a", "b"]]),
    "another program's -c": (["record", "-c", "a b"], [], [["-c", "a", "b"]]),
    "a trailing semicolon": ([], ["record a;"], [["a"]]),
    "a trailing newline": ([], ["record a\n"], [["a"]]),
    "a trailing comment": ([], ["record a # why"], [["a"]]),
    "a trailing backslash": ([], ["record a \\"], [["a"]]),
    "a here-document": (["bash", "-c"], ["cat >/dev/null <<END\ntext\nEND"], []),
    "a failure": (["false"], [], []),
}


@pytest.mark.parametrize(("command", "args", "calls"), BEFORE_RAY.values(), ids=list(BEFORE_RAY))
def test_the_users_command_runs_and_then_ray_with_the_file_limit(run, command, args, calls):
    done = run(ray(command, args))
    assert done.calls[:-1] == calls
    assert done.calls[-1][:2] == ["start", "--head"]
    assert done.log.splitlines()[-1].startswith("limit=200 ")


def test_a_python_program_stays_one_argument(run, stub):
    stub("python3", '#!/bin/bash\nexec record "$@"')
    assert run(ray(["python3", "-c", "print('a b'); import os"])).calls[0] == ["-c", "print('a b'); import os"]


@pytest.mark.parametrize("command", [[], ["bash", "-c"]])
def test_ray_gets_the_scripts_exports_and_directory(run, command):
    assert "greeting=hello cwd=/usr" in run(ray(command, ["export GREETING=hello; cd /usr"])).log


@pytest.mark.parametrize("args", [[], ["set -e"]])
def test_ray_starts_even_if_the_file_limit_is_refused(run, args):
    assert len(run(ray(args=args), RAY_START_ULIMIT_OPEN_FILES="many").calls) == 1


def test_a_script_that_asks_to_stop_on_errors_does(run):
    assert run(ray(["bash", "-ec", "false"]))[:2] == (1, [])


def test_the_container_ends_with_rays_exit_code(run, stub):
    stub("ray", "#!/bin/bash\nexit 7")
    assert run(ray(["true"])).code == 7


def test_the_default_file_limit():
    assert ray()["args"][0].startswith("ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}; ray start --head ")


UNTOUCHED = {
    "ray start in a script": ({"ray": {"command": ["bash", "-c"], "args": ["ray start --block"]}}, {}),
    "ray start as two words": ({"ray": {"command": ["/usr/bin/ray"], "args": ["start", "--block"]}}, {}),
    "the cluster's annotation": ({"ray": {"command": ["mine"], "args": ["a b"]}}, {OVERWRITE: "True"}),
    "the template's annotation": ({"ray": {"args": ["a"]}, "meta": {"annotations": {OVERWRITE: "TRUE"}}}, {}),
}


@pytest.mark.parametrize(("group", "annotations"), UNTOUCHED.values(), ids=list(UNTOUCHED))
def test_commands_that_are_left_alone(group, annotations):
    built = container(worker(cluster(worker=group, annotations=annotations)))
    assert {field: built[field] for field in ("command", "args") if field in built} == group["ray"]


def test_a_login_shell_is_used_everywhere_when_asked_for():
    scaled = cluster(enableInTreeAutoscaling=True)
    built = [head(scaled, enable_login_shell=True), worker(scaled, enable_login_shell=True)]
    containers = [each for pod in built for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])]
    assert [each["command"] for each in containers] == [["/bin/bash", "-cl", "--"]] * 4
    assert ray(["sh", "-c", "true"], enable_login_shell=True)["command"] == ["/bin/bash", "--login", "-c"]


@pytest.mark.parametrize(("waited", "shows_errors"), [("0", False), ("121", True)])
def test_workers_wait_until_the_gcs_answers(run, stub, tmp_path, waited, shows_errors):
    stub("ray", '#!/bin/bash\necho "$*" >>tries; echo refused; (( $(wc -l <tries) == 3 ))')
    stub("sleep", "#!/bin/bash")
    done = run(container(worker(cluster()), "wait-gcs-ready"), SECONDS=waited)
    assert done.code == 0
    assert (tmp_path / "tries").read_text().splitlines() == [f"health-check --address {HOST}:6379"] * 3
    assert done.log.count("Waiting for the GCS") == 2
    assert ("refused" in done.log) == shows_errors
