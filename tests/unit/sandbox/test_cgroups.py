"""Where the node's cgroups go, on each kind of machine."""

import pytest

from sandbox.cgroups import choose_parents

ALL = "cpuset cpu io memory pids"

# Our cgroup, each cgroup's subtree_control, and the choice.
V2 = {
    "a login session goes beside itself": (
        "/user.slice/session.scope",
        {"": ALL, "user.slice": ALL, "user.slice/session.scope": ""},
        ["user.slice"],
    ),
    "a slice that lacks a controller is passed over": (
        "/user.slice/session.scope",
        {"": ALL, "user.slice": "memory pids", "user.slice/session.scope": ""},
        [""],
    ),
    "the machine's root may hold processes": ("/", {"": ALL}, [""]),
    "a container whose root holds processes has no place": ("/", {"": ""}, []),
}


@pytest.mark.parametrize(("own", "tree", "chosen"), V2.values(), ids=list(V2))
def test_v2(tmp_path, own, tree, chosen):
    (tmp_path / "cgroup.controllers").write_text(ALL)
    for path, controllers in tree.items():
        (tmp_path / path).mkdir(exist_ok=True)
        (tmp_path / path / "cgroup.subtree_control").write_text(controllers)
    assert choose_parents(tmp_path, f"0::{own}\n") == [tmp_path / path for path in chosen]


MEMBERSHIP = "4:name=systemd:/\n3:pids:/\n2:memory:/job\n1:cpu,cpuacct:/\n0::/\n"


def test_v1_goes_below_our_own_cgroup_in_every_hierarchy_but_the_unified_one(tmp_path):
    own = [tmp_path / path for path in ("systemd", "pids", "memory/job", "cpu,cpuacct")]
    for path in (*own, tmp_path / "unified"):
        path.mkdir(parents=True)
    assert choose_parents(tmp_path, MEMBERSHIP) == own


def test_v1_without_the_memory_controller_has_no_place(tmp_path):
    for path in ("systemd", "pids", "cpu,cpuacct"):
        (tmp_path / path).mkdir()
    assert choose_parents(tmp_path, MEMBERSHIP) == []
