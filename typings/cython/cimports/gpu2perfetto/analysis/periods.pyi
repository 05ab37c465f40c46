from cython.cimports.gpu2perfetto.compiled.rows import Rows

class Period:
    begin: int
    end: int
    owner: int
    before: int

def period_at(periods: Rows, index: int) -> Period: ...
