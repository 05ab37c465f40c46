"""Sums up an address trace: the EXEC mask and each lane's address, which a marker carries ahead of a memory operation.

The access width is not recorded, so cache lines and bank conflicts are modelled as if each lane touched one word.
"""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.chips import chip_named
from gpu2perfetto.model.markers import NO_VALUE, MarkerName
from gpu2perfetto.model.table import Flags, Ints, distinct

PREFIX = "addr_trace_"
EXEC_WORDS = 2
WORD_BITS = 32
BANK_BYTES = 4
ADDRESS_MASK = 2**63 - 1
BUFFER_BASE_MASK = 2**48 - 1
BUFFER_STRIDE_SHIFT, BUFFER_STRIDE_MASK = 16, 2**14 - 1  # in the descriptor's second word

FACTS = ("active_lanes", "address_low", "address_high", "modelled_cache_lines", "modelled_bank_conflict_degree")


@dataclass(frozen=True)
class Shape:
    """The payload of one kind of address trace."""

    space: str
    fixed_words: int
    lane_words: int

    def words(self, lanes: int) -> int:
        return self.fixed_words + self.lane_words * lanes


_SHAPES = {
    **{
        f"{name}{op}": shape
        for op in ("load", "store", "atomic")
        for name, shape in [
            ("", Shape("global", 2, 2)),
            ("lds_", Shape("lds", 2, 1)),
            ("buffer_", Shape("buffer", 5, 1)),
            ("struct_buffer_", Shape("buffer", 5, 2)),
        ]
    },
    **dict.fromkeys(("ds_permute", "ds_bpermute"), Shape("lanes", 2, 1)),
}


def shape_of(name: str) -> Shape | None:
    return _SHAPES.get(name.removeprefix(PREFIX)) if name.startswith(PREFIX) else None


def describe(
    names: list[MarkerName], name: Ints, rows: Ints, first: Ints, count: Ints, words: Ints, chip: str, each_lane: bool
) -> tuple[dict[str, Ints], dict[int, dict[str, str]]]:
    """Describe the markers in `rows` whose payload, `count` words from `first`, has the shape of their name."""
    args = np.full((len(FACTS), len(rows)), NO_VALUE, np.int64)
    texts = {}
    for number in distinct(name[rows]).tolist():
        named, shape = np.flatnonzero(name[rows] == number), shape_of(names[number].name)
        size = int(count[rows[named[0]]])
        if shape and size in (shape.words(32), shape.words(64)):
            address, active = _addresses(words[first[rows[named], None] + np.arange(size)].astype(np.int64), shape)
            args[:, named] = _facts(address, active, shape, chip)
            for row, addresses, mask in zip(rows[named].tolist(), address, active, strict=True) if each_lane else ():
                texts[row] = {"lanes": " ".join(f"{lane}:{addresses[lane]:#x}" for lane in np.flatnonzero(mask))}
    return dict(zip(FACTS, args, strict=True)), texts


def _addresses(payload: Ints, shape: Shape) -> tuple[Ints, Flags]:
    lanes = (payload.shape[1] - shape.fixed_words) // shape.lane_words
    lane = np.arange(lanes)
    active = payload[:, lane // WORD_BITS] >> lane % WORD_BITS & 1 == 1
    per_lane = payload[:, shape.fixed_words :]
    if shape.space == "global":
        return (per_lane[:, 1::2] << WORD_BITS | per_lane[:, ::2]) & ADDRESS_MASK, active
    if shape.space != "buffer":
        return per_lane, active
    low, high, offset = payload[:, EXEC_WORDS : shape.fixed_words, None].transpose(1, 0, 2)
    address = ((high << WORD_BITS | low) & BUFFER_BASE_MASK) + offset + per_lane[:, :lanes]
    if shape.lane_words == 2:
        address += per_lane[:, lanes:] * (high >> BUFFER_STRIDE_SHIFT & BUFFER_STRIDE_MASK)
    return address, active


def _facts(address: Ints, active: Flags, shape: Shape, chip: str) -> Ints:
    args = np.full((len(FACTS), len(address)), NO_VALUE, np.int64)
    lanes, low, high, lines, conflicts = args
    lanes[:] = active.sum(axis=1)
    low[:] = np.where(lanes > 0, address.min(axis=1, where=active, initial=ADDRESS_MASK), NO_VALUE)
    high[:] = address.max(axis=1, where=active, initial=NO_VALUE)
    if shape.space in ("global", "buffer"):
        lines[:] = _distinct(address // chip_named(chip).cache_line_bytes, active)[1].sum(axis=1)
    elif shape.space == "lds":
        conflicts[:] = _conflict_degree(address, active, chip_named(chip).lds_banks)
    return args


def _distinct(values: Ints, active: Flags) -> tuple[Ints, Flags]:
    """Sort each row, and flag the cells that are the first of an active value."""
    ordered = np.sort(np.where(active, values, -1), axis=1)
    return ordered, np.diff(ordered, axis=1, prepend=-1) > 0


def _conflict_degree(address: Ints, active: Flags, banks: int) -> Ints:
    """Return the most different words that one bank has to serve, among as many lanes as there are banks."""
    together = min(banks, address.shape[1])
    words, first = _distinct(address.reshape(-1, together) // BANK_BYTES, active.reshape(-1, together))
    cells = (np.arange(len(words))[:, None] * banks + words % banks)[first]
    degree: Ints = np.bincount(cells, minlength=len(words) * banks).reshape(len(address), -1).max(axis=1)
    return degree
