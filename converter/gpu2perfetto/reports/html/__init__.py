"""Writes reports and comparisons as single HTML pages that need no network.

Python writes the figures into the page as JSON, and the scripts beside this file build what is seen. They put every
string in as text, and the page's security policy lets nothing load or run but those scripts.
"""

import base64
import hashlib
import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

from gpu2perfetto.common.text import one_line, printable, visible
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.comparison import Comparison
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.reports.comparison.sentences import kernel_title
from gpu2perfetto.reports.html.comparison_data import comparison_data
from gpu2perfetto.reports.html.report_data import report_data
from gpu2perfetto.reports.listing import capture_title
from gpu2perfetto.version import VERSION

_SHARED_SCRIPTS = ("widgets", "list", "finder", "page")
_REPORT_SCRIPTS = ("code", "source", "instructions", "details", "iteration", "listing", "flame", "report")
_COMPARISON_SCRIPTS = ("pairs", "comparison")


def report_page(profiles: Sequence[Profile], sources: Sequence[SourceTexts]) -> str:
    """Write the page, in ASCII so that no encoding of stdout can harm it. `sources` has each profile's text."""
    title = capture_title(profiles[0]) if profiles else "Report"
    sentences = [text for profile in profiles for text in profile.findings[:1]]
    return _page(title, sentences, report_data(profiles, sources), _REPORT_SCRIPTS)


def comparison_page(comparison: Comparison) -> str:
    title = kernel_title(comparison.kernels[0]) if comparison.kernels else "Comparison"
    sentences = [kernel.verdict.text for kernel in comparison.kernels]
    return _page(title, sentences, comparison_data(comparison), _COMPARISON_SCRIPTS)


def _page(title: str, sentences: list[str], data: dict[str, Any], scripts: tuple[str, ...]) -> str:
    """Put a page together. `sentences` are for a viewer that runs no scripts, such as the preview of an attachment."""
    style = _asset("page.css")
    script = "'use strict';\n" + "".join(_asset(f"{name}.js") for name in (*_SHARED_SCRIPTS, *scripts))
    policy = f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}"
    # With no `<` in it, the JSON can neither end its element nor open a comment.
    figures = json.dumps(_with_visible_text(data) | {"version": VERSION}, separators=(",", ":")).replace("<", "\\u003c")
    summary = "".join(f"<p>{_as_text(sentence)}</p>" for sentence in sentences)
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_as_text(title)}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<noscript>{summary}<p>The rest of this page needs JavaScript.</p></noscript>
<script type="application/json" id="figures">{figures}</script>
<script>{script}</script>
</body>
</html>
"""


def _with_visible_text(data: Any) -> Any:
    """Copy JSON data, with escapes for the characters that would reorder a string or hide in it."""
    if isinstance(data, str):
        return visible(data)
    if isinstance(data, dict):
        return {_with_visible_text(key): _with_visible_text(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [item if type(item) is int else _with_visible_text(item) for item in data]
    return data


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text("ascii")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _as_text(text: str) -> str:
    return escape(one_line(printable(text))).encode("ascii", "xmlcharrefreplace").decode()
