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

class Arg:
    def __add__(self, offset: int) -> Arg: ...
    name_iid: int
    value_tag: int
    absent: int
    values: int
    is_wide: int

class End:
    time: int
    depth: int
