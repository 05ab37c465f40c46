"""Makes the profile of a capture from the sums of its units of work."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpu2perfetto.analysis.derived import users_counters, usual_ratios
from gpu2perfetto.analysis.occupancy import OccupancyModel, occupancy_model
from gpu2perfetto.analysis.profile_sums import Lifetimes, ProfileSums
from gpu2perfetto.analysis.region_rows import NamedRegions
from gpu2perfetto.analysis.residency import Residency, residency_of
from gpu2perfetto.analysis.sampled_counters import sampled_totals
from gpu2perfetto.analysis.se_result import Folded, LoadedCapture
from gpu2perfetto.analysis.wave_groups import group_waves, whole_paths
from gpu2perfetto.common.columns import Columns
from gpu2perfetto.common.options import Options
from gpu2perfetto.model import profile
from gpu2perfetto.model.chips import chip_named
from gpu2perfetto.model.problems import LocatedProblem, merged
from gpu2perfetto.model.profile import Profile, Rows
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.model.se_analysis import PIPE_NAMES
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, State
from gpu2perfetto.model.table import Ints, distinct, is_among
from gpu2perfetto.model.unit import window_of
from gpu2perfetto.reports.diagnosis import verdict as sentences
from gpu2perfetto.reports.diagnosis.causes import causes_of
from gpu2perfetto.reports.diagnosis.costs import Costs, stall_reasons, sums_of
from gpu2perfetto.reports.diagnosis.evidence import Evidence, limiting_resource
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import structure_of
from gpu2perfetto.reports.patterns import find_patterns
from gpu2perfetto.reports.patterns.registers import live_column, registers_of_kernel
from gpu2perfetto.reports.profile_redaction import ProfileRedactor
from gpu2perfetto.reports.regions import Regions
from gpu2perfetto.reports.whole_gpu import WholeGpu

CAUSES_IN_FINDINGS = 3
MOST_ITERATION_RECORDS = 20_000


class ProfileMaker:
    """Makes the profiles of one job. Every output shows them, so it is here that --redact is applied."""

    def __init__(self, options: Options, named: NamedRegions) -> None:
        self._options, self._named, self._redactor = options, named, ProfileRedactor(options.redaction)

    def folded(self, loaded: LoadedCapture, sums: ProfileSums, problems: list[LocatedProblem]) -> Folded:
        folded = _folded(loaded, sums, problems, self._options, self._named)
        return replace(folded, profile=self._redactor.redacted(folded.profile))


def _folded(
    loaded: LoadedCapture, sums: ProfileSums, problems: list[LocatedProblem], options: Options, named: NamedRegions
) -> Folded:
    capture, executed, traced = loaded.capture, ExecutedCode(loaded, sums), whole_paths(sums.paths)
    lifetimes, traced_simds = Lifetimes.joined(sums.lifetimes), distinct(traced.simd)
    residency = residency_of(lifetimes, traced_simds, sum(simd in options.simd for simd in range(SIMDS)))
    model = _occupancy_model(executed)
    costs = Costs(executed)
    lanes = model.resources.get("wave_size") or chip_named(model.chip).wave_size
    structure = structure_of(executed, lanes)
    main_loop = next((loop for loop in structure.loops if loop.main), None)
    regions = Regions(executed, costs.simd_cycles, window_of(options, 0))
    regions.find(named, costs.listed, main_loop)
    listing = costs.listing(live_vgprs=live_column(executed), regions=regions.listing_column())
    groups, bounds = group_waves(traced, len(listing)), sentences.bound_shares(executed)
    gpu = WholeGpu(loaded, executed, lifetimes, traced, groups, lanes, problems, options)
    if bounds:
        verdict = sentences.verdict_of(executed, bounds, groups, residency, len(listing), gpu.rates, gpu.floor)
    else:
        verdict = sentences.without_instructions(capture, residency, problems, options)
    found = [] if verdict.bound == NO_WORK else find_patterns(executed, structure, gpu.is_at_roof)
    registers = registers_of_kernel(executed, costs.listed, model, limiting_resource(model, residency))
    evidence = Evidence(executed, structure, residency, model, found, gpu.launch, gpu.rates, registers, regions.holding)
    causes = () if verdict.bound == NO_WORK else causes_of(evidence)
    findings = [*gpu.first_findings(verdict, bounds), *(cause.text for cause in causes[:CAUSES_IN_FINDINGS])]
    findings += [sentences.loop_finding(loop, capture.generation) for loop in structure.loops if loop.main]
    if verdict.bound != NO_WORK and any(group.left_early for group in groups):
        findings.append(sentences.early_finding(groups))
    findings += [sentences.occupancy_finding(residency, model, gpu.has_all_waves)] if residency.cycles else []
    problems = [replace(problem, dispatch=capture.dispatch) for problem in problems + sentences.problems_of(executed)]
    made = Profile(
        findings=tuple(findings),
        run=capture.run,
        agent=capture.agent,
        dispatch=capture.dispatch,
        gpu=capture.gpu.name,
        kernel=capture.kernel,
        cycles=residency.cycles,
        waves=len(lifetimes),
        traced_waves=len(traced),
        ses=len(distinct(lifetimes.simd // (CUS * SIMDS))),
        traced_simds=len(traced_simds),
        simd_cycles=executed.total,
        verdict=verdict,
        bounds=bounds,
        causes=causes,
        reasons=stall_reasons(executed.stall_by_reason.sum(axis=0)),
        wave_groups=groups,
        phases=structure.phases,
        totals=profile.Sums(*sums_of(sums.by_category).sum(axis=0).tolist()),
        states=_states(sums),
        classes=costs.classes(),
        mnemonics=costs.mnemonics(),
        instructions=costs.instructions(listing),
        source_lines=costs.source_lines(listing),
        waits=costs.waits(listing),
        loops=structure.loops,
        pipes=_pipes(sums, residency),
        matrix_gaps=sums.matrix_gaps.spreads().get(0),
        occupancy=_occupancy(residency, model),
        markers=_markers(sums),
        counters=(*_counters(loaded, sums, options), *sampled_totals(capture, loaded.alignment, options.range)),
        problems=tuple(profile.ProfileProblem(p.kind, p.count, p.se, p.message, p.partial) for p in merged(problems)),
        listing=listing,
        launch=gpu.launch,
        microseconds=gpu.microseconds,
        clock_mhz=gpu.clock_mhz,
        work=gpu.work,
        rates=gpu.rates,
        speed=gpu.speed,
        measured=capture.measured,
        patterns=tuple(each.pattern for each in found),
        registers=registers,
        collapsed_source=executed.collapsed_source,
        regions=regions.rows,
        region_overlap=regions.overlap(),
        **(_typical_iteration(loaded, sums, main_loop, costs.listed) if main_loop else {}),
    )
    return Folded(
        loaded, made, problems, regions.executions(loaded.alignment.shifts), gpu.series, examples=sums.examples
    )


def _typical_iteration(loaded: LoadedCapture, sums: ProfileSums, loop: profile.Loop, listed: Ints) -> dict[str, Any]:
    """Give the profile's fields about the typical iteration. The records of a very long one are left out."""
    found = sums.iteration_finder.nearest(loaded.code.row_at(loop.code_object, loop.pc), loop.median)
    if found is None:
        return {}
    shift, window, records, matrix = loaded.alignment.shifts[found.se], found.window, found.records, found.matrix
    simd, slot = divmod(found.wave_slot, SLOTS)
    place = found.se, simd // SIMDS, simd % SIMDS, slot
    fields = {"typical_iteration": profile.TypicalIteration(*place, window.begin + shift, window.end - window.begin)}
    if len(records) > MOST_ITERATION_RECORDS:
        return fields
    row = np.where(is_among(records.row, listed), listed.searchsorted(records.row), -1)
    timed = {**vars(records), "slot": found.slot, "row": row, "cycle": records.time + shift}
    periods = {"cycle": matrix.begin + shift, "duration": matrix.end - matrix.begin}
    return {
        **fields,
        "iteration_instructions": Columns(profile.TimedInstruction, len(records), timed),
        "iteration_matrix": Columns(profile.Period, len(matrix), periods),
    }


def _occupancy_model(executed: ExecutedCode) -> OccupancyModel:
    hits = np.zeros(len(executed.code), np.int64)
    hits[executed.rows.row[: executed.placed]] = executed.hits[: executed.placed]
    return occupancy_model(executed.capture, executed.code, hits)


def _occupancy(residency: Residency, model: OccupancyModel) -> profile.Occupancy:
    resources = {name: value for name, value in model.resources.items() if name != "lds_blocks"}
    figures = residency.mean, residency.peak, residency.over_time
    return profile.Occupancy(
        *figures, resources, model.limits, limiting_resource(model, residency), model.estimated, model.chip
    )


def _states(sums: ProfileSums) -> Rows[profile.StateShare]:
    cycles = {state.name: int(sums.states[state]) for state in State if sums.states[state]}
    rows = (profile.StateShare(name, count, count / sum(cycles.values())) for name, count in cycles.items())
    return tuple(sorted(rows, key=lambda row: -row.cycles))


def _pipes(sums: ProfileSums, residency: Residency) -> Rows[profile.PipeUse]:
    pipes = zip(PIPE_NAMES, sums.busy.tolist(), strict=True)
    return tuple(profile.PipeUse(name, busy, busy / max(residency.traced_span, busy)) for name, busy in pipes if busy)


def _markers(sums: ProfileSums) -> Rows[profile.MarkerCost]:
    rows = (
        profile.MarkerCost(**vars(histogram.spreads()[0]), name=name, unfinished=sums.unfinished_scopes[name])
        for name, histogram in sorted(sums.scopes.items())
    )
    return tuple(sorted(rows, key=lambda row: -row.cycles))


def _counters(loaded: LoadedCapture, sums: ProfileSums, options: Options) -> Iterator[profile.CounterTotal]:
    """A capture can name counters of which it has no sample. Then they have no value."""
    names = loaded.capture.counter_names
    totals = {name: sums.counters[index] if sums.counters else math.nan for index, name in enumerate(names)}
    for counter in users_counters(options.derive, names) + usual_ratios(names if sums.counters else []):
        value = float(counter.value(totals))
        yield profile.CounterTotal(counter.name, None if math.isnan(value) else value, counter.unit, counter.expression)
    if sums.counters:
        yield from (profile.CounterTotal(name, total, None, None) for name, total in totals.items())
        unnamed = ((index, total) for index, total in sorted(sums.counters.items()) if index >= len(names) and total)
        yield from (profile.CounterTotal(f"counter {index}", total, None, None) for index, total in unnamed)
