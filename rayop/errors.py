"""The error that stops the operator from starting."""


class StartupError(Exception):
    """The operator cannot run as it is set up. The message is one line that says what to do."""
