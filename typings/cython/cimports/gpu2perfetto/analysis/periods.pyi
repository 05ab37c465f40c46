from cython.cimports.gpu2perfetto.compiled.rows import Rows

class Period:
    def __add__(self, offset: int) -> Period: ...
    def __sub__(self, other: Period) -> int: ...
    begin: int
    end: int
    owner: int
    before: int

def period_at(periods: Rows, index: int) -> Period: ...
