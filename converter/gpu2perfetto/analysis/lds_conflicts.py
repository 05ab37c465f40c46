"""A model of a CU's LDS as one server that works in order, fitted to the waits to find bank conflicts.

docs/patterns.md has the method and its limits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.chips import Chip
from gpu2perfetto.model.code import UNPLACED, Code
from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.se_trace import SIMDS, SLOTS, Category, SeTrace
from gpu2perfetto.model.table import Ints, Table, numbered

LEAST_OPERATIONS, MOST_OPERATIONS = 128, 4096  # in a sample
LEAST_WAITS = 32
MOST_FITTED = 6  # mnemonics
FACTORS = np.array([1, 1.5, 2, 2.5, 3, 4, 6, 8, 16, 32])
BANK_BYTES, NARROW_BANKS = 4, 32  # only reads of one address use more banks than that
LEAST_CYCLES, LATENCY, SHORTEST_WAIT = 2, 48, 4
LEAST_FACTOR, NEARLY_AS_GOOD, MUCH_WORSE = 2, 1.1, 2
LEAST_EXPLAINED = 0.5  # cycles of each wait's error


@dataclass(eq=False)
class LdsSample(Table):
    """Successive LDS operations of one CU, in order of issue. `row` is that of the code.

    The wait is the one that covered an operation. Its end is 0 unless it covers only LDS, and this is its newest.
    """

    row: Ints
    issued: Ints
    wait_begin: Ints
    wait_end: Ints


class LdsSampler:
    """Keeps a `sample` from the first unit of a capture that has enough LDS operations of a wholly traced CU."""

    def __init__(self) -> None:
        self.sample = LdsSample.empty()

    def add(self, analysis: SeAnalysis) -> None:
        if len(self.sample) or len(analysis.waits) < LEAST_OPERATIONS:
            return
        instructions, waits = analysis.se_trace.instructions, analysis.waits
        is_lds = instructions.category == Category.LDS.value
        operations = _of_a_whole_cu(analysis.se_trace, is_lds.nonzero()[0])
        issued = instructions.time[operations] + instructions.stall[operations]
        first = issued.argsort(kind="stable")[:MOST_OPERATIONS]
        operations, issued = operations[first], issued[first]
        if len(operations) < LEAST_OPERATIONS or UNPLACED in instructions.row[operations]:
            return
        newest = np.full(len(instructions), -1, np.int32)  # by wait; past the end if it covers anything else
        np.maximum.at(newest, waits.wait, np.where(is_lds[waits.memory], waits.memory, np.int32(len(instructions))))
        wait = waits.wait.take(waits.memory.searchsorted(operations), mode="clip")
        begin = instructions.time[wait]
        end = np.where(newest[wait] == operations, begin + instructions.stall[wait], 0)
        self.sample = LdsSample(instructions.row[operations], issued, begin, end)


def _of_a_whole_cu(se_trace: SeTrace, operations: Ints) -> Ints:
    """Keep one CU's operations, or none if some of its waves are missing, whose load would look like conflicts."""
    if len(operations) < LEAST_OPERATIONS:
        return operations[:0]
    simd = se_trace.waves.wave_slot // SLOTS
    simds = simd[se_trace.instructions.wave[operations]]
    on_the_cu, chosen = simd // SIMDS == simds[0] // SIMDS, simds // SIMDS == simds[0] // SIMDS
    is_whole = (
        se_trace.kept[on_the_cu].all() and np.bincount(simds % SIMDS, chosen, SIMDS)[simd[on_the_cu] % SIMDS].all()
    )
    return operations[chosen] if is_whole else operations[:0]


def conflict_factors(sample: LdsSample, code: Code, chips: Sequence[Chip]) -> dict[str, float]:
    """Find the reads that clearly take longer than their bytes need, and by what factor. RDNA gives none."""
    if np.count_nonzero(sample.wait_end) < LEAST_WAITS or not chips or chips[0].generation != 9:
        return {}
    # Where the capture leaves the chip open, the slowest LDS makes the fewest conflicts.
    fit = _Fit(sample, code, min(chips, key=lambda chip: chip.lds_banks))
    fitted = (-np.bincount(fit.mnemonic, fit.cycles)).argsort(kind="stable")[:MOST_FITTED].tolist()
    # A latency that is merely longer than the model's must not pass for conflicts.
    late = fit.lateness(fit.cycles[None])[0]
    without_conflicts = np.abs(late - np.sort(late)[len(late) // 2]).mean()
    if without_conflicts < LEAST_EXPLAINED:
        return {}
    for _ in range(2):  # each factor is fitted again once the others have been
        for number in fitted:
            fit.factors[number] = FACTORS[fit.errors(number).argmin()]
    found = {}
    for number in fitted:
        # Writes fit a factor of 2 or more even without conflicts, and no layout helps an atomic or a permute.
        if fit.factors[number] < LEAST_FACTOR or not fit.names[number].startswith("ds_read"):
            continue
        errors = fit.errors(number)
        plausible = FACTORS[errors <= NEARLY_AS_GOOD * errors.min()]
        is_clear = min(errors[0], without_conflicts) >= max(MUCH_WORSE * errors.min(), errors.min() + LEAST_EXPLAINED)
        if is_clear and plausible.min() >= LEAST_FACTOR:
            found[fit.names[number]] = float(fit.factors[number])
    return found


class _Fit:
    """The model of one sample, with a factor for each mnemonic on the cycles that its bytes need."""

    def __init__(self, sample: LdsSample, code: Code, chip: Chip) -> None:
        numbers, self.mnemonic = numbered(code.mnemonics.of_row[sample.row])
        self.names = [code.mnemonics.values[number] for number in numbers.tolist()]
        banks = np.array([chip.lds_banks if name.startswith("ds_read_") else NARROW_BANKS for name in self.names])
        moved = code.bytes_per_lane[sample.row] * chip.wave_size
        self.cycles = np.maximum(moved / (banks[self.mnemonic] * BANK_BYTES), LEAST_CYCLES)
        self.factors = np.ones(len(numbers))
        self._issued, self._awaited = sample.issued, np.flatnonzero(sample.wait_end)
        self._waits = sample.take(self._awaited)

    def errors(self, number: int) -> Ints:
        """Give the mean error in the waits' ends for each of FACTORS as one mnemonic's factor."""
        factors = np.where(self.mnemonic == number, FACTORS[:, None], self.factors[self.mnemonic])
        return np.asarray(np.abs(self.lateness(self.cycles * factors)).mean(axis=1))

    def lateness(self, cycles: Ints) -> Ints:
        """Give how much later than the model each wait ended, for each row of the operations' cycles."""
        served = cycles.cumsum(axis=1)
        done = served + np.maximum.accumulate(self._issued - (served - cycles), axis=1)
        ends = np.maximum(done[:, self._awaited] + LATENCY, self._waits.wait_begin + SHORTEST_WAIT)
        return np.asarray(self._waits.wait_end - ends)
