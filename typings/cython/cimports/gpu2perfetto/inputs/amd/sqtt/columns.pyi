TIME: int
CATEGORY: int
STALL: int
DURATION: int
SPAN_STATE: int
SPAN_DURATION: int
ANCHOR_ENTRY: int
ANCHOR_ADDRESS: int
ANCHOR_TIME: int

def wave_slot_of(cu: int, simd: int, slot: int) -> int: ...
def lowest_bit(value: int) -> int: ...
