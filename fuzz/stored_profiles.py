"""Targets for the profiles that a trace stores: its packets as bytes, and its values, which compression would hide."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.stored.packets import read_records, read_trace
from gpu2perfetto.model.profile_encoding import RecordEncoder
from gpu2perfetto.model.report import Report
from gpu2perfetto.model.stored_profile import VERSION, StoredCapture, StoreHeader
from gpu2perfetto.pipeline.fold import Profiles
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.reports.comparison import comparison_of, forms
from gpu2perfetto.reports.html import comparison_page, report_page
from gpu2perfetto.reports.listing import Listing
from gpu2perfetto.reports.listing_text import annotated
from gpu2perfetto.reports.pages import page
from gpu2perfetto.reports.report_sections import sections
from gpu2perfetto.tracks.stored_profiles import ProfileStore

DEMO = Path(__file__).resolve().parent.parent / "fixtures/demo"
ODD_VALUES = (0, 1, -1, 2**63, 1e300, -1e300, 1e-320, 0.5, None, True, "", "?", "a:0 -> :9", "\ud800", [], {}, "listed")
EDIT_BYTES = 3


@cache
def _demo() -> tuple[StoredCapture, bytes]:
    """The demo's record, and a trace that holds nothing else."""
    request, store = Request.of([DEMO], {}), ProfileStore()
    with request.opened() as opened:
        profile = opened.fold().run(Profiles).captures[0].profile
        capture, short = opened.inputs.captures[0], replace(profile, listing=profile.listing[:9], instructions=())
        store.add(capture, short, {})
    record = StoredCapture(profile, (), {"/src/demo/tiled_matmul.hip": ("line",) * 16})
    return record, store.packed(request.options, [], float("inf")).packets


def packet_seeds() -> list[bytes]:
    return [_demo()[1]]


def packets(file: File) -> None:
    read_trace(file, lambda dispatch: True)


def value_seeds() -> list[bytes]:
    return [bytes(range(first, first + EDIT_BYTES)) for first in range(0, 250, 10)]


def values(data: bytes) -> None:
    """Each three bytes choose a place in the demo's record, and an odd value for it. What is read must also show."""
    document = json.loads(_demo_line())
    places = list(_places(document))
    for first in range(0, len(data) - EDIT_BYTES + 1, EDIT_BYTES):
        holder, key = places[int.from_bytes(data[first : first + 2]) % len(places)]
        holder[key] = ODD_VALUES[data[first + 2] % len(ODD_VALUES)]
    header = b"".join(RecordEncoder().line("header", StoreHeader(VERSION, 1, None, None, ())))
    stored = zstd.compress(header + json.dumps(document).encode(), 1)
    for capture in read_records("a.pftrace", stored, lambda dispatch: True).captures:
        profile, listing = capture.profile, Listing(capture.profile, capture.sources)
        rows = range(len(profile.listing))
        list(page(sections(profile, 5), markdown=False))
        list(annotated(listing, rows, by_source=False))
        list(annotated(listing, rows, by_source=True))
        listing.as_json(listing.loop_rows(None), with_source_lines=True)
        report_page([profile], [capture.sources])
        comparison = comparison_of(Report((profile,), ()), Report((_demo()[0].profile,), ()), Options())
        list(page(forms.full_sections(comparison, 5), markdown=False))
        comparison_page(comparison)


@cache
def _demo_line() -> bytes:
    return b"".join(RecordEncoder().line("capture", _demo()[0]))


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each key of each object, and the first places of each list."""
    is_column = isinstance(value, list) and not any(isinstance(item, list) for item in value)
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in list(keys)[: 2 if is_column else None]:
        yield value, key
        yield from _places(value[key])
