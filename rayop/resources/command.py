"""The Ray container's command: whatever the user wrote, then `ray start`."""

import re
import shlex
from posixpath import basename

from rayop.api import labels
from rayop.api.raycluster import RayCluster
from rayop.resources.containers import shell
from rayop.resources.draft import Draft
from rayop.resources.ray_start import start_line

_RAISE_FILE_LIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}"
_OPERATORS = frozenset({"&&", "||", ";", "|", "&", ">", ">>", "<"})
_INTERPRETER = re.compile(r"(ba|da|a|k|z)?sh|python[0-9.]*")
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)


def cluster_keeps_commands(cluster: RayCluster) -> bool:
    return _keeps_command(cluster.metadata.annotations)


def set_command(pod: Draft) -> None:
    if cluster_keeps_commands(pod.cluster):
        pod.annotations[labels.OVERWRITE_CONTAINER_CMD] = "true"
    words = [*pod.ray.get("command", ()), *pod.ray.get("args", ())]
    if _keeps_command(pod.annotations) or "ray start" in " ".join(words):
        return

    start = f"{_RAISE_FILE_LIMIT}; {start_line(pod)}"
    at = _script_position(words)
    if at is not None and basename(words[0]) in ("bash", "sh") and _OPERATORS.isdisjoint(words):
        # Ray starts in the script's own shell, and so gets its exports and its directory.
        login = ["--login"] if pod.settings.enable_login_shell else []
        pod.ray["command"] = ["/bin/bash", *login, *words[1:at]]
        pod.ray["args"] = [_then(words[at], start), *words[at + 1 :]]
    else:
        pod.ray["command"] = shell(pod.settings)
        pod.ray["args"] = [_then(_shell_line(words, at), start) if words else start]


def _keeps_command(annotations: dict[str, str]) -> bool:
    return annotations.get(labels.OVERWRITE_CONTAINER_CMD, "").lower() == "true"


def _shell_line(words: list[str], script_at: int | None) -> str:
    """Words are pieces of one line, as in `[cd, /app, "&&", make]`. Only a script and its arguments are kept whole."""
    if script_at is None:
        return " ".join(words)
    end = next((at for at in range(script_at + 1, len(words)) if words[at] in _OPERATORS), len(words))
    return " ".join([*words[:script_at], shlex.join(words[script_at:end]), *words[end:]])


def _then(script: str, start: str) -> str:
    """A blank line ends any script, also one that closes with `;`, `&`, a comment or a backslash.

    `set +e` is for a script that turned `-e` on: a file limit that cannot be raised must not keep Ray from starting.
    """
    return f"{script}\n\nset +e; {start}"


def _script_position(words: list[str]) -> int | None:
    """Where the script is in a command such as `bash -c SCRIPT`. None too if the user quoted it for a shell line."""
    program = next((at for at, word in enumerate(words) if _INTERPRETER.fullmatch(basename(word))), len(words))
    takes_script = False
    for at in range(program + 1, len(words)):
        if words[at].startswith("-"):
            takes_script |= _SCRIPT_OPTION.fullmatch(words[at]) is not None
        elif not re.fullmatch(r"-[a-z]*o", words[at - 1]):  # Else it is an option's value, as in `-o pipefail`.
            return at if takes_script and not _QUOTED.fullmatch(words[at].strip()) else None
    return None
