"""AMD's event types, as its JSON files number them, and where the streams report them."""

from enum import IntEnum

EventType = IntEnum(
    "EventType",
    """NONE COMPUTE_PARTIAL_FLUSH BOTTOM_OF_PIPE_TIMESTAMP CONTEXT_SAVE DISPATCH_END CACHE_FLUSH PACKET_LOSS
    CODE_OBJECT_LOAD CODE_OBJECT_UNLOAD TRACE_STALL_BEGIN TRACE_STALL_END TRACE_FLUSH DIDT_STALL_BEGIN DIDT_STALL_END
    CLUSTER_BARRIER RESERVED GC_RINSE SPM_SAMPLE""",
    start=0,
)

UNDRAWN = (EventType.NONE, EventType.GC_RINSE)  # rinses come by the dozen, and say nothing about the kernel

# By the `event` field of an EVENT token.
BY_ID = {
    0x07: EventType.COMPUTE_PARTIAL_FLUSH,
    **dict.fromkeys((0x04, 0x06, 0x14, 0x16), EventType.CACHE_FLUSH),
    0x28: EventType.BOTTOM_OF_PIPE_TIMESTAMP,
    0x36: EventType.TRACE_FLUSH,
}

_STALLS = (EventType.TRACE_STALL_BEGIN, EventType.TRACE_STALL_END, EventType.DIDT_STALL_BEGIN, EventType.DIDT_STALL_END)
_GFX11 = (EventType.SPM_SAMPLE, EventType.GC_RINSE, EventType.NONE, EventType.CONTEXT_SAVE, *_STALLS)

# By the bit of a MISC token's `flags`.
BY_MISC_BIT = {
    "gfx10": (EventType.PACKET_LOSS, *_GFX11[1:]),
    "gfx11": _GFX11,
    "gfx12": _GFX11,
    "mi400": (EventType.SPM_SAMPLE, EventType.GC_RINSE, EventType.CONTEXT_SAVE, *_STALLS, EventType.NONE),
}


def event_name(number: int) -> str:
    return EventType(number).name.lower().replace("_", " ") if 0 <= number < len(EventType) else f"event {number}"
