class Limit:
    counter: int
    most: int

class Rule:
    role: int
    counter: int
    second: int
    limits: list[Limit]

class Queue:
    front: int
    back: int
    length: int

class Link:
    instruction: int
    following: int

class Iteration:
    first: int
    stop: int
    number: int
    depth: int

DIRECT: int
FLATS: int
LATE_FLATS: int
QUEUES: int

class Counts:
    hits: int
    latency: int
    stall: int
    idle: int
    hidden: int
