from cython.cimports.gpu2perfetto.compiled.types import Bytes

class Phrase:
    text: Bytes
    size: int

def put(at: Bytes, phrase: Phrase) -> Bytes: ...

class Lane:
    busy_until: int
    following: int

class Track:
    first_lane: int
    parent: int

class Parent:
    lane: int
    level: int
    depth: int
    free_from: int
    end: int
    outer: int

class Argument:
    text: Bytes

class Arg:
    def __add__(self, offset: int) -> Arg: ...
    opening: Phrase
    absent: int
    values: int
    is_wide: int

class End:
    def __add__(self, offset: int) -> End: ...
    time: int
    depth: int
