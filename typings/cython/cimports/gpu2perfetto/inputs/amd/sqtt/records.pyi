from typing import Self

class _Pointer:
    def __getitem__(self, index: int) -> Self: ...
    def __add__(self, offset: int) -> Self: ...

class Entry(_Pointer):
    time: int
    category: int
    stall: int
    duration: int

class Span(_Pointer):
    state: int
    duration: int

class Anchor:
    entry: int
    address: int
    time: int

class Message:
    entry: int
    time: int
    stall: int

class Traced:
    lifetime: int
    begin: int
    first_anchor: int
    anchors: int
    first_message: int
    messages: int

class Lifetime:
    wave_slot: int
    begin: int
    end: int
    address: int
    started: int
    finished: int
    resumes: int
    queue: int
    stage: int

class Launch:
    time: int
    address: int
    threads: int
    rsrc1: int
    rsrc2: int

class Write:
    time: int
    queue: int
    number: int
    value: int
    lifetimes: int

class Sample:
    time: int
    cu: int
    bank: int
    counts: list[int]

class OddityCount:
    count: int
    position: int
    time: int

class Timed(_Pointer):
    position: int
    time: int

RUNNING: int
SAVE_REQUESTED: int
SAVED: int
RETURNING: int
ORDINARY: int
SAVE: int
RESTORE: int
IGNORED: int

def wave_slot_of(cu: int, simd: int, slot: int) -> int: ...
def lowest_bit(value: int) -> int: ...
