"""`rayop crds`."""

import sys

import yaml

from rayop.api.crds import crds as definitions


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True  # The schemas share subtrees, and kubectl refuses a document with many aliases.


def crds() -> None:
    """Print the CustomResourceDefinitions. Install them with: rayop crds | kubectl apply -f -"""
    yaml.dump_all(definitions(), sys.stdout, Dumper=_Dumper, sort_keys=False, explicit_start=True)
