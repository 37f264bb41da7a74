"""What `ray start` receives, after a real shell has read the generated line."""

import pytest

from tests.unit.resources.specs import HOST, REDIS, cluster, container, env, head, limited, variables, worker

TPU = limited(**{"google.com/tpu": 4})
GPU_AND_TPU = limited(**{"google.com/tpu": 4, "nvidia.com/gpu": 1})
ALWAYS = ["--block", "--dashboard-agent-listen-port=52365", "--metrics-export-port=8080"]


def test_default_lines(run):
    assert run(container(head(cluster()))).calls == [
        ["start", "--head", *ALWAYS[:2], "--dashboard-host=0.0.0.0", ALWAYS[2]]
    ]
    assert run(container(worker(cluster()))).calls == [["start", f"--address={HOST}:6379", *ALWAYS]]


OPTIONS = {
    "true is a bare flag": ({"params": {"verbose": "True"}}, ["--verbose"]),
    "false drops the flag": ({"params": {"verbose": "FALSE"}}, []),
    "some options take their boolean": (
        {"params": {"log-color": "false", "include-dashboard": "true", "include-log-monitor": "false"}},
        ["--include-dashboard=true", "--include-log-monitor=false", "--log-color=false"],
    ),
    "block cannot be switched off": ({"params": {"block": "false"}}, []),
    "variables expand": (
        {"params": {"node-ip-address": "$IP"}, "ray": {"env": variables(IP="10.0.0.1")}},
        ["--node-ip-address=10.0.0.1"],
    ),
    "bare JSON stays one argument": (
        {"params": {"system-config": '{"a": 1,"b": "it\'s"}'}},
        ['--system-config={"a": 1,"b": "it\'s"}'],
    ),
    "quoted JSON is not quoted again": ({"params": {"resources": "'{\"a\": 1}'"}}, ['--resources={"a": 1}']),
    "labels are sorted": ({"labels": {"z": "1", "ray.io/a": "2"}}, ["--labels=ray.io/a=2,z=1"]),
    "limits are rounded up": ({"ray": limited(cpu="1500m", memory="1Gi")}, ["--memory=1073741824", "--num-cpus=2"]),
    "only CPU falls back to the request": (
        {"ray": {"resources": {"requests": {"cpu": 3, "memory": "1Gi", "nvidia.com/gpu": 1}, "limits": {"cpu": 0}}}},
        ["--num-cpus=3"],
    ),
    "the user's parameter wins": ({"params": {"num-cpus": "0"}, "ray": limited(cpu=4)}, ["--num-cpus=0"]),
    "any vendor's GPU counts": ({"ray": limited(**{"amd.com/gpu": 2, "nvidia.com/gpu": 0})}, ["--num-gpus=2"]),
    "MIG profiles are summed": (
        {"ray": limited(**{"nvidia.com/mig-1g.5gb": 2, "nvidia.com/mig-2g.10gb": 1})},
        ["--num-gpus=3"],
    ),
    "a TPU becomes a resource": ({"ray": TPU}, ['--resources={"TPU":4}']),
    "Neuron comes before TPU": (
        {"ray": limited(**{"google.com/tpu": 4, "aws.amazon.com/neuroncore": 2})},
        ['--resources={"neuron_cores":2}'],
    ),
    **{
        f"an accelerator joins {form} resources": (
            {"params": {"resources": written}, "ray": GPU_AND_TPU},
            ["--num-gpus=1", '--resources={"TPU":4,"a b":0.5}'],
        )
        for form, written in {
            "quoted": "'{\"a b\": 0.5}'",
            "escaped": r'"{\"a b\": 0.5}"',
            "bare": '{"a b": 0.5}',
        }.items()
    },
    "the user's accelerator count wins": (
        {"params": {"resources": r'"{\"TPU\": 1}"'}, "ray": TPU},
        ['--resources={"TPU": 1}'],
    ),
    "resources that the shell computes are kept, and GPUs still derived": (
        {"params": {"resources": r'"{\"$KIND\": 1}"'}, "ray": GPU_AND_TPU | {"env": variables(KIND="a")}},
        ["--num-gpus=1", '--resources={"a": 1}'],
    ),
    "group resources come before the container's": (
        {"resources": {"CPU": "0", "GPU": "0.5"}, "ray": limited(cpu=4, memory=1000)},
        ["--memory=1000", "--num-cpus=0", "--num-gpus=1"],
    ),
    "other group resources keep case and fractions": (
        {"resources": {"memory": "1k", "Disk": "500m", "it's": "2"}, "ray": TPU},
        ["--memory=1000", '--resources={"Disk":0.5,"TPU":4,"it\'s":2}'],
    ),
    "a resource's name is not expanded": ({"resources": {"$(X)": "1"}}, ['--resources={"\\u0024(X)":1}']),
    "of several GPU names, the autoscaler's wins": (
        {"resources": {"AMD.com/gpu": "1", "GPU": "2", "gpu": "3"}},
        ["--num-gpus=2"],
    ),
    "a bad quantity is left out": ({"resources": {"CPU": "lots", "GPU": "1"}}, ["--num-gpus=1"]),
}


@pytest.mark.parametrize(("group", "options"), OPTIONS.values(), ids=list(OPTIONS))
def test_options(run, group, options):
    [call] = run(container(worker(cluster(worker=group)))).calls
    assert call == ["start", *sorted([f"--address={HOST}:6379", *ALWAYS, *options])]


def test_workers_follow_the_head_service_name_port_and_domain(run):
    custom = cluster({"params": {"port": "7000"}, "headService": {"metadata": {"name": "mine"}}})
    ray = container(worker(custom, cluster_domain="example.org"))
    assert "--address=mine.ns.svc.example.org:7000" in run(ray).calls[0]
    assert env(ray)["RAY_ADDRESS"] == "mine.ns.svc.example.org:7000"


def test_only_an_autoscaled_head_loses_its_monitor(run):
    scaled = cluster({"params": {"no-monitor": "false"}}, enableInTreeAutoscaling=True)
    assert "--no-monitor" in run(container(head(scaled))).calls[0]
    assert "--no-monitor" not in run(container(worker(scaled))).calls[0]


def test_redis_credentials_arrive_whole_and_are_not_in_the_command(run):
    credentials = {"redisUsername": {"value": "a user"}, "redisPassword": {"value": "* 'p\" $HOME"}}
    ray = container(head(cluster(gcsFaultToleranceOptions=REDIS | credentials)))
    assert run(ray).calls[0][-2:] == ["--redis-password=* 'p\" $HOME", "--redis-username=a user"]
    assert "$HOME" not in ray["args"][0]


@pytest.mark.parametrize("script", ["$LINE", "true; exec ${LINE}", 'eval "$LINE"', 'true\nbash -c "$LINE"'])
def test_json_survives_each_way_of_running_the_generated_line(run, script):
    own = {"command": ["bash", "-c"], "args": [script.replace("LINE", "KUBERAY_GEN_RAY_START_CMD")]}
    group = {"ray": own | TPU, "resources": {"a": "1"}}
    [call] = run(container(worker(cluster(worker=group, annotations={"ray.io/overwrite-container-cmd": "true"})))).calls
    assert call[-1] == '--resources={"TPU":4,"a":1}'
