from typing import Any, TypeAlias

Text: TypeAlias = Any

class Span:
    begin: int
    end: int

class Members:
    ph: Span
    ts: Span
    dur: Span
    pid: Span
    tid: Span
    name: Span
    cat: Span
    id: Span
    bind_id: Span
    marks: int

class EventRow:
    phase: int
    ts: int
    dur: int
    thread: int
    kind: int
    id: int
    bind_id: int
    marks: int

BINDS_TO_ENCLOSING: int
FLOW_IN: int
FLOW_OUT: int
SCOPED_ID: int
BAD_ARGUMENTS: int
END_OF_DATA: int
TAB: int
NEWLINE: int
RETURN: int
SPACE: int
QUOTE: int
COMMA: int
MINUS: int
DOT: int
ZERO: int
COLON: int
OPEN_ARRAY: int
BACKSLASH: int
CLOSE_ARRAY: int
OPEN_OBJECT: int
CLOSE_OBJECT: int

def no_members() -> Members: ...
def span_of(begin: int, end: int) -> Span: ...
def spells(text: Text, span: Span, word: bytes) -> bool: ...
