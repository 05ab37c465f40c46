"""Gives the slices of a thread trace their names, colours and arguments."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.common.text import base_names, demangled
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.markers import MarkerName
from gpu2perfetto.model.matrix_unit import NOT_MATRIX
from gpu2perfetto.model.reasons import REASON_NAMES, Reason
from gpu2perfetto.model.se_analysis import PIPE_NAMES, Iterations
from gpu2perfetto.model.se_trace import Category, Event, Instructions, State
from gpu2perfetto.model.table import Ints, numbered, run_starts
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.labels import Address, ArgValue, Label, Labels, SimilarLabels, Unique
from gpu2perfetto.tracks.amd.state_reasons import NO_REASON

# A pipe has one hue wherever it shows. Its work is the calm shade, and its stalls and waits are the strong ones.
CATEGORY_COLOURS = {
    Category.NONE: colours.DARK_TEAL,
    Category.SMEM: colours.DARK_BLUE,
    Category.SALU: colours.BLUE,
    Category.VMEM: colours.MUSTARD,
    Category.FLAT: colours.MUSTARD,
    Category.LDS: colours.TEAL,
    Category.VALU: colours.GREEN,
    Category.JUMP: colours.LAVENDER,
    Category.NEXT: colours.LAVENDER,
    Category.IMMED: colours.OLIVE,
    Category.CONTEXT: colours.DARK_RED,
    Category.MESSAGE: colours.OLIVE,
    Category.BVH: colours.BROWN,
}
REASON_COLOURS = {
    Reason.VMEM_WAIT: colours.ORANGE,
    Reason.LDS_WAIT: colours.DARK_TEAL,
    Reason.SCALAR_WAIT: colours.DARK_BLUE,
    Reason.BARRIER: colours.RED,
    Reason.NOP: colours.PINK,
    Reason.MATRIX: colours.PURPLE,
    Reason.VALU: colours.DARK_GREEN,
    Reason.LDS: colours.TEAL,
    Reason.VMEM: colours.BROWN,
    Reason.SCALAR: colours.BLUE,
    Reason.OTHER: colours.OLIVE,
}
REASON_TITLES = {
    Reason.VMEM_WAIT: "memory wait",
    Reason.LDS_WAIT: "LDS wait",
    Reason.SCALAR_WAIT: "scalar wait",
    Reason.BARRIER: "barrier",
    Reason.NOP: "no-op",
    Reason.MATRIX: "matrix stall",
    Reason.VALU: "VALU stall",
    Reason.LDS: "LDS stall",
    Reason.VMEM: "memory stall",
    Reason.SCALAR: "scalar stall",
    Reason.OTHER: "other stall",
}
BOUND_COLOURS = {
    "matrix": colours.PURPLE,
    "valu": colours.GREEN,
    "scalar": colours.BLUE,
    "lds": colours.TEAL,
    "memory": colours.ORANGE,
    "scalar_memory": colours.DARK_BLUE,
    "barrier": colours.RED,
}
_COLOURED_BY_REASON = {
    Reason.VMEM_WAIT,
    Reason.LDS_WAIT,
    Reason.SCALAR_WAIT,
    Reason.BARRIER,
    Reason.NOP,
    Reason.MATRIX,
}
_STATE_COLOURS = (0, colours.PALE_BLUE, colours.LIGHT_GREEN, colours.OLIVE, colours.OLIVE)
_PIPE_COLOURS = (colours.PURPLE, colours.GREEN, colours.TEAL, colours.MUSTARD, colours.BLUE)
_LOOP_COLOURS = (colours.DARK_BLUE, colours.DARK_TEAL)  # in turn, so that iterations stand apart

NAMED_ITERATIONS = 1000  # a name costs Perfetto 1.7 KiB, so later iterations share theirs: "#1230+"


def instruction_colour(category: Category, reason: Reason) -> int:
    """Waits, barriers, no-ops and matrix instructions have their reason's colour, and the others their category's."""
    return REASON_COLOURS[reason] if reason in _COLOURED_BY_REASON else CATEGORY_COLOURS[category]


def class_title(category: Category, reason: Reason) -> str:
    """Name the class that gives an instruction its colour."""
    return REASON_TITLES[reason].removesuffix(" stall") if reason in _COLOURED_BY_REASON else category.name


def shown_source(chain: str, redaction: Redaction) -> str | None:
    return (base_names(chain) if redaction.active else chain) or None


class CodeLabels:
    """Makes the labels of one body of code, which all SEs and captures that ran it share.

    `instructions`, `states` and `iterations` each return the labels, and the number of each row's label.
    """

    def __init__(self, loaded: LoadedCapture, redaction: Redaction) -> None:
        self.code, self._redaction = loaded.code, redaction
        self._is_matrix = loaded.on_chip.matrix_cycles != NOT_MATRIX
        objects, number = numbered(self.code.code_object)
        self.usual_code_object = int(objects[np.bincount(number).argmax()]) if len(objects) else None
        self._instructions, self._iterations = (
            Labels(0, self._instruction_labels),
            Labels.one_by_one(0, self._iteration),
        )
        self._states = Labels.one_by_one(len(State) * (NO_REASON + 1), _state)
        # Few pairs of a category and a reason occur. Each gets a block of labels, with one for each row of the code.
        self._pairs: list[int] = []
        self._block_of_pair = np.full(len(Category) * len(Reason), -1, np.int32)
        self._iteration_numbers: dict[int, int] = {}
        self._iteration_keys: list[int] = []

    def instructions(self, table: Instructions, reason: Ints) -> tuple[Labels, Ints]:
        pair = table.category * np.uint8(len(Reason)) + reason.astype(np.uint8, copy=False)
        block = self._block_of_pair.take(pair)
        if block.min(initial=0) < 0:
            self._pairs += np.flatnonzero(np.bincount(pair[block < 0])).tolist()
            self._block_of_pair[self._pairs] = np.arange(len(self._pairs)) * (len(self.code) + 1) - UNPLACED
            self._instructions.extend_to(len(self._pairs) * (len(self.code) + 1))
            block = self._block_of_pair.take(pair)
        block += table.row
        return self._instructions, block

    def _instruction_labels(self, numbers: Ints) -> Iterator[Label | SimilarLabels]:
        blocks, rows = np.divmod(numbers, len(self.code) + 1)
        rows += UNPLACED
        is_matrix = self._is_matrix[rows]
        starts = run_starts(blocks * 4 + is_matrix * 2 + (rows == UNPLACED)).tolist()
        for first, stop in pairwise([*starts, len(rows)]):
            like, alike = _kind(self._pairs[blocks[first]], bool(is_matrix[first])), rows[first:stop]
            if alike[0] == UNPLACED:
                yield like
            else:
                names = (text or like.name for text in self.code.text[alike].tolist())
                yield SimilarLabels(like, names, self._locations(alike))

    def states(self, state: Ints, reason: Ints) -> tuple[Labels, Ints]:
        return self._states, state * np.uint8(NO_REASON + 1) + reason

    def iterations(self, table: Iterations) -> tuple[Labels, Ints]:
        number = table.number.astype(np.int64)
        step = 10 ** np.maximum(np.log10(number + 0.5).astype(np.int64) - 2, 0)
        named = np.where(number < NAMED_ITERATIONS, number, number // step * step + number % 2)
        keys, position = numbered(named * len(self.code) + table.head)
        new = [key for key in keys.tolist() if key not in self._iteration_numbers]
        self._iteration_numbers |= {key: label for label, key in enumerate(new, len(self._iteration_keys))}
        self._iteration_keys += new
        self._iterations.extend_to(len(self._iteration_keys))
        return self._iterations, np.array([self._iteration_numbers[key] for key in keys.tolist()])[position]

    def _iteration(self, label: int) -> Label:
        number, row = divmod(self._iteration_keys[label], len(self.code))
        name = f"#{number}" if number < NAMED_ITERATIONS else f"#{number - number % 2}+"
        colour = _LOOP_COLOURS[number % len(_LOOP_COLOURS)]
        location = {key: value for key, (value,) in self._locations(np.array([row])).items()}
        return Label(f"{name} of loop at {self.code.pc[row]:#x}", "iteration", colour, location)

    def _locations(self, rows: Ints) -> dict[str, Iterable[ArgValue]]:
        """The usual code object is stated once, by the capture.

        Every byte counts twice here: a loop deflates far better while one turn of it fits the window of 32 KB.
        """
        code, usual = self.code, self.usual_code_object
        return {
            "code_object": [None if each == usual else each for each in code.code_object[rows].tolist()],
            "source": [shown_source(source, self._redaction) for source in code.source[rows].tolist()],
            "pc": map(Address, code.pc[rows].tolist()),
        }


def _kind(pair: int, is_matrix: bool) -> Label:
    """Label an instruction by its category and reason alone."""
    category, reason = Category(pair // len(Reason)), Reason(pair % len(Reason))
    colour = instruction_colour(category, Reason.MATRIX if is_matrix and category == Category.VALU else reason)
    return Label(category.name, category.name, colour, {"reason": REASON_NAMES[reason]})


def _state(number: int) -> Label:
    """The category is AMD's state, which is what att_state gives."""
    state_number, reason_number = divmod(number, NO_REASON + 1)
    state = State(state_number)
    if reason_number == NO_REASON:
        return Label(state.name, state.name, _STATE_COLOURS[state])
    return Label(REASON_TITLES[Reason(reason_number)], state.name, REASON_COLOURS[Reason(reason_number)])


def wave_label(kernel: Kernel, capture: int, se: int, shift: int, rate: int | None, has_hidden: bool) -> Label:
    """Label a wave. `shift` takes its SE's cycles to elapsed ones. `rate` is given if a nanosecond is not a cycle."""
    args: dict[str, ArgValue] = {"capture": capture, "se": se, "shift": shift, "rate": rate}
    return Label(kernel.name, "wave", colours.PALE_BLUE, args | {"hidden_stall": None if has_hidden else "left out"})


def marker_label(name: MarkerName, texts: Mapping[str, str], redaction: Redaction) -> Label:
    args = {"location": shown_source(name.location, redaction), **{key: Unique(text) for key, text in texts.items()}}
    return Label(name.name, name.kind.name.lower(), args=args)


def pipe_labels(capture: int) -> Labels:
    """Make a label for each pipe."""
    pipes = zip(PIPE_NAMES, _PIPE_COLOURS, strict=True)
    return Labels.of([Label(name, "", colour, {"capture": capture}) for name, colour in pipes])


def other_simd_labels(capture: int, se: int) -> Labels:
    """Make a label for each category."""
    args = {"capture": capture, "se": se}
    return Labels.of([Label(category.name, "other SIMD", CATEGORY_COLOURS[category], args) for category in Category])


def event_label(event: Event, capture: int, se: int) -> Label:
    args = {key: demangled(value) if isinstance(value, str) else value for key, value in event.args.items()}
    return Label(event.name, "event", args={"capture": capture, "se": se, "cycle": event.time, **args})
