"""Reads files into the model, and knows nothing of tracks. `registry` has the kinds of input and how to add one."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from gpu2perfetto.common.errors import Gpu2PerfettoError, InputError
from gpu2perfetto.common.interrupts import scratch_folder
from gpu2perfetto.common.options import FILTERS, Options
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.common.text import listed, printable
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.archives import Unpacker
from gpu2perfetto.inputs.files import File, find_files
from gpu2perfetto.inputs.other_files import explained
from gpu2perfetto.inputs.registry import KINDS, InputKind, Purpose
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem, ignored_filters

MOST_REFUSALS_SHOWN = 5


@contextmanager
def opened(
    paths: Sequence[Path], options: Options, workers: Workers, purpose: Purpose = Purpose.TRACE
) -> Iterator[tuple[Inputs, set[str]]]:
    """Open the inputs under the paths, and give them with the files on the user's disk that they come from.

    Captures read their files as they are used, so archives stay unpacked until the context ends.
    """
    kinds = [kind for kind in KINDS if purpose in kind.purpose]
    roots = list(dict.fromkeys(printable(str(path)) for path in paths))
    with _redacting_errors(options.redaction), scratch_folder() as scratch:
        _learn_paths(options.redaction, [*paths, *options.source_root, *_named_by_options(options)])
        unpacker = Unpacker(scratch.resolve())
        files = find_files(paths, unpacker, cast(Container[int], options.dispatch))
        options.redaction.learn_files(file.name for file in files)
        inputs = Inputs(problems=unpacker.problems)
        read = _read(kinds, files, inputs, options, workers)
        unread = [file for file in files if file not in read] if purpose == Purpose.TRACE else []
        inputs.problems += [problem for kind in kinds for problem in kind.passed_over(unread)]
        options.redaction.learn_files(problem.file for problem in inputs.problems if problem.file)
        options.redaction.learn_hosts(host for source in inputs.sources for host in source.hosts)
        inputs.refusals += _fruitless_roots(roots, files, read, kinds)
        _settle_refusals(inputs, lambda: _refusal(roots[0], files, kinds))
        used = (file for file in files if file in read or file.named or file.origin != file.path)
        yield inputs, {file.origin_text for file in used} | set(map(str, _named_by_options(options)))


def _named_by_options(options: Options) -> list[Path]:
    return [given.path for given in options.code_object] + [path for path in [options.marker_names] if path]


def _learn_paths(redaction: Redaction, paths: list[Path]) -> None:
    redaction.learn_folders(printable(str(path)) for path in paths if os.path.isdir(path))
    redaction.learn_files(printable(str(path)) for path in paths)


@contextmanager
def _redacting_errors(redaction: Redaction) -> Iterator[None]:
    try:
        yield
    except Gpu2PerfettoError as error:
        error.args = (redaction.message(str(error)),)
        raise


def _read(kinds: list[InputKind], files: list[File], inputs: Inputs, options: Options, workers: Workers) -> set[File]:
    """Add what each kind reads to `inputs`, and return the files that some kind recognised."""
    read: set[File] = set()
    for kind in kinds:
        if recognised := kind.reader.recognise([file for file in files if file not in read], options):
            read.update(recognised)
            of_kind = kind.reader.read(recognised, options, workers)
            inputs.add(of_kind)
            inputs.problems += _ignored_filters(kind, of_kind, options)
    return read


def _ignored_filters(kind: InputKind, inputs: Inputs, options: Options) -> list[LocatedProblem]:
    names = [name for name in FILTERS if getattr(options, name) and name not in kind.filters and inputs.usable]
    return ignored_filters(names, kind.noun, inputs.sources[0].file if len(inputs.sources) == 1 else None)


def _fruitless_roots(roots: list[str], files: list[File], read: set[File], kinds: list[InputKind]) -> list[InputError]:
    """Return a refusal for each of the user's paths under which nothing was recognised."""
    fruitful = {file.root for file in read}
    return [
        _refusal(root, files, kinds)
        for root in roots
        if root not in fruitful and not any(file.origin.is_relative_to(Path(root).resolve()) for file in read)
    ]


def _settle_refusals(inputs: Inputs, otherwise: Callable[[], InputError]) -> None:
    """Raise the refusals if nothing is usable, and else make warnings of them."""
    if not inputs.usable:
        causes = [*(problem.message for problem in inputs.problems if problem.partial), *map(str, inputs.refusals)]
        causes += [problem.message for problem in inputs.problems if not problem.partial]
        more = [f"and {len(causes) - MOST_REFUSALS_SHOWN} more"] if len(causes) > MOST_REFUSALS_SHOWN else []
        raise Gpu2PerfettoError("\n".join(causes[:MOST_REFUSALS_SHOWN] + more) or str(otherwise()))
    inputs.problems += [LocatedProblem("unusable_file", error.cause, error.file) for error in inputs.refusals]


def _refusal(root: str, files: list[File], kinds: list[InputKind]) -> InputError:
    """Say why one of the user's paths gives nothing."""
    files, known = [file for file in files if file.root == root], listed([kind.noun for kind in kinds], "or")
    if not any(file.named for file in files):
        return explained(files) or InputError(root, f"holds nothing to convert; expected {known}")
    return (explained(files) or InputError(root, f"is not {known}")) if files[0].head else InputError(root, "is empty")
