"""`rayop crds`."""

import sys

from rayop.api.crds import crds as definitions
from rayop.cli.yaml_output import dump


def crds() -> None:
    """Print the CustomResourceDefinitions. Install them with: rayop crds | kubectl apply -f -"""
    dump(definitions(), sys.stdout)
