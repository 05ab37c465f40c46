"""The package's exceptions."""

from collections.abc import Iterable

from gpu2perfetto.common.text import shortened

MOST_LISTED = 40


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

    def __reduce__(self) -> tuple[type[Exception], tuple[object, ...]]:
        """Reach another process as the public class, with only the message, which --redact may have changed."""
        return Gpu2PerfettoError, self.args


class LimitError(Gpu2PerfettoError):
    """The input is past one of `limits`. Never turned into a warning."""


def nothing_matches(option: str, wanted: object, present: Iterable[int | str | None]) -> Gpu2PerfettoError:
    known = {item for item in present if item is not None}
    items = [shortened(str(item), 120) for item in sorted(known, key=lambda item: (isinstance(item, str), item))]
    listed = ", ".join(items[:MOST_LISTED]) + (
        f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    )
    return Gpu2PerfettoError(
        f"--{option} {wanted} matches nothing; there {'is' if len(items) == 1 else 'are'}: {listed or 'none'}"
    )
