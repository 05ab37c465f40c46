"""The package's exceptions."""


class Gpu2PerfettoError(Exception):
    """Any failure of gpu2perfetto. The message names the file, the place and the cause."""


class UsageError(Gpu2PerfettoError):
    """An option has a value that makes no sense, whatever the input."""


class InputError(Gpu2PerfettoError):
    """A file cannot be used. A reader may turn this into a warning, if the rest of the input stands without it."""

    def __init__(self, file: str, cause: str) -> None:
        super().__init__(f"{file}: {cause}")
        self.file = file
        self.cause = cause


class LimitError(Gpu2PerfettoError):
    """The input is past one of `limits`. Never turned into a warning."""
