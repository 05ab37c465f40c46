"""The one way by which source text gets into an output."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.source_files import read_sources
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts, source_places
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.stored_profile import StoredCapture


def asks_for_source(options: Options) -> bool:
    """Tell whether a page may hold source text. A page is made to be sent on, so by default it has none."""
    return options.with_source or bool(options.source_root)


def source_texts(
    capture: Capture | StoredCapture, profile: Profile, options: Options, problems: list[LocatedProblem] | None = None
) -> SourceTexts:
    """Read the source files of the profile's listing, or none under --redact.

    A file with fewer lines than the code refers to is another version of it, and is left out.
    """
    if not options.redaction.keeps_source_text:
        return {}
    problems = [] if problems is None else problems
    last_lines: dict[str, int] = {}
    for source in set(profile.listing.column("source")):
        for path, line in source_places(source):
            last_lines[path] = max(line, last_lines.get(path, 0))
    if isinstance(capture, StoredCapture):
        texts = read_sources(last_lines.keys() - capture.sources, None, options.source_root, problems) | capture.sources
    else:
        texts = read_sources(last_lines, capture.snapshot_folder, options.source_root, problems)
    for path in [path for path, lines in texts.items() if len(lines) < last_lines[path]]:
        cause = f"has code at line {last_lines[path]:,}, but the file found for it ends at line {len(texts[path]):,}"
        problems.append(LocatedProblem("source_unusable", cause, path))
        del texts[path]
    return dict(sorted(texts.items()))
