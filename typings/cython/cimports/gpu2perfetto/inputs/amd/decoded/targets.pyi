class Target:
    def __add__(self, offset: int) -> Target: ...
    address: int
    size: int
    low: int
    high: int
    instead: int
