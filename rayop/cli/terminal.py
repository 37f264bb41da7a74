"""Writing to a terminal. Names and messages come from users and pods, so none may act as an escape."""

from typing import NoReturn

import typer

FAILED = 1  # The command ran, and found or met a problem.
MISUSED = 2


def printable(text: str) -> str:
    """On one line, with control and formatting characters spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def complain(message: str) -> None:
    typer.echo(f"rayop: {printable(message)}", err=True)


def fail(message: str, status: int = MISUSED) -> NoReturn:
    complain(message)
    raise typer.Exit(status)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
