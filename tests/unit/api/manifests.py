"""Small valid manifests for tables to vary."""

import msgspec


def container(**fields):
    return {"name": "ray", "image": "rayproject/ray", **fields}


def template(ray=None, **pod):
    return {"spec": {"containers": [container(**ray or {})], **pod}}


def head(ray=None, pod=None, **fields):
    return {"headGroupSpec": {"template": template(ray, **pod or {}), **fields}}


def group(name="small", **fields):
    return {"groupName": name, "template": template(), **fields}


def workers(*groups, **fields):
    return {"workerGroupSpecs": list(groups) or [group(**fields)]}


def cluster_spec(fields=None):
    return head() | (fields or {})


def env(name, value="1"):
    return {"env": [{"name": name, "value": value}]}


def ports(**numbers):
    return {"ports": [{"name": name, "containerPort": number} for name, number in numbers.items()]}


def decode(kind, spec, *, status=None, **metadata):
    body = {"metadata": {"name": "demo", **metadata}, "spec": spec} | ({"status": status} if status else {})
    return kind.decode(msgspec.json.encode(body))


def table(names, rows):
    """Arguments for `parametrize`, from rows named for behaviours."""
    return {"argnames": names, "argvalues": list(rows.values()), "ids": list(rows)}


def assert_only(found, path, words):
    assert [problem.path for problem in found] == [path]
    assert words in found[0].message
