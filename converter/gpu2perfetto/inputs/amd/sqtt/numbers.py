"""Register numbers, and other numbers that all generations share."""

from enum import IntEnum


class Register(IntEnum):
    """The registers that the decoders follow, by their numbers in the tokens."""

    INITIATOR = 0x00  # a write with bit 0 set launches a dispatch
    THREADS_X = 0x07
    THREADS_Y = 0x08
    THREADS_Z = 0x09
    PROGRAM_LOW = 0x0C
    PROGRAM_HIGH = 0x0D
    RSRC1 = 0x12
    RSRC2 = 0x13
    EVENT = 0x7F  # gfx9: not a register; the value is an event id
    USERDATA2 = 0xC342
    USERDATA3 = 0xC343


COMPUTE_REGISTERS = 0x80
PIPES = 4  # of each of two micro-engines; a queue is 4 x engine + pipe
PROGRAM_ALIGNMENT = 256
ADDRESS_MASK = 2**48 - 1
INSTRUCTION_ALIGNMENT = 4

# The flags of a shaderdata record.
IMMEDIATE = 1
FROM_TRAP_HANDLER = 2

# What a stream can hold that a decoder has to pass over.
Oddity = IntEnum(
    "Oddity",
    "UNKNOWN_TOKEN UNKNOWN_OP IMPOSSIBLE_SLOT START_WITHOUT_END END_WITHOUT_WAVE ANSWER_WITHOUT_ISSUE",
    start=0,
)
