"""The rules by which a budget chooses among parts, and by which another pass is planned."""

import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import gpu2perfetto
from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.common.options import Options
from gpu2perfetto.pipeline.plans import Pass, Plan
from gpu2perfetto.tracks.budget import NOTHING, Amount, Budget, Forecast, Tier
from tests.harness import DEMO, DEMO_FOLDER


def parts(count, slices):
    return np.full(count, slices)


def whole(slices):
    return Forecast(rate=Amount(slices, 2 * slices), is_whole=True)


def test_what_fits_exactly_is_kept():
    budget = Budget(100)
    assert budget.admit(Tier.DETAIL, parts(10, 10)).all() and not budget.has_refused
    assert budget.chose_well(NOTHING) and not budget.admit_one(Tier.PIPES, 1)


def test_a_tier_that_was_cut_leaves_nothing_to_later_ones_but_does_to_earlier_ones():
    budget = Budget(100)
    assert budget.admit(Tier.MARKERS, parts(2, 60)).sum() == 1
    assert not budget.admit_one(Tier.DETAIL, 1)
    assert budget.admit_one(Tier.LIFETIMES, 40) and not budget.admit_one(Tier.TOTALS, 1)


def test_a_slice_takes_two_events_and_a_sample_one():
    budget = Budget(event_room=lambda tier: 25)
    assert budget.admit_one(Tier.COUNTERS, slices=10, samples=5) and not budget.admit_one(Tier.COUNTERS, samples=1)


@pytest.mark.parametrize("forecast", [whole(30), Forecast(15, Amount(2, 4))])
def test_room_stays_for_what_an_earlier_tier_will_offer(forecast):
    budget = Budget(100, forecasts={Tier.LIFETIMES: forecast})
    assert budget.admit(Tier.DETAIL, parts(100, 1)).sum() == 70
    assert budget.admit(Tier.LIFETIMES, parts(30, 1)).all()


def test_each_offer_gets_its_share_once_the_first_has_shown_the_rate():
    budget = Budget(200, forecasts={Tier.DETAIL: Forecast(4)})
    kept = [budget.admit(Tier.DETAIL, parts(100, 1), weight=1) for _ in range(4)]
    assert [flags.sum() for flags in kept] == [50] * 4
    assert all(8 <= flags[start : start + 20].sum() <= 12 for flags in kept for start in range(0, 100, 20))
    assert budget.chose_well(NOTHING)
    assert budget.exact_forecasts()[Tier.DETAIL] == whole(400)


def test_a_group_that_goes_beyond_its_share_is_made_up_for():
    budget = Budget(120, forecasts={Tier.DETAIL: whole(480)})
    kept = [budget.admit(Tier.DETAIL, parts(4, 10), group=np.zeros(4, int)).sum() for _ in range(12)]
    assert sorted(set(kept)) == [0, 4] and [sum(kept[start : start + 4]) for start in (0, 4, 8)] == [4, 4, 4]


def test_a_part_that_is_too_large_does_not_keep_out_smaller_ones():
    kept = Budget(100).admit(Tier.DETAIL, np.array([500, 10, 10]), group=np.zeros(3, int))
    assert kept.tolist() == [False, True, True]


def test_samples_count_against_a_part_that_is_kept_in_part():
    allotted = Budget(event_room=lambda tier: 2000).allot(Tier.MARKERS, parts(1, 1000), 2000, np.zeros(1, int), 1)
    assert allotted[0] in (499, 500)


def test_successive_offers_keep_different_places():
    budget = Budget(8, forecasts={Tier.DETAIL: whole(32)})
    assert len({int(budget.admit(Tier.DETAIL, parts(4, 1)).argmax()) for _ in range(8)}) == 4


def test_room_that_the_smallest_refused_part_would_fit_is_wasted():
    budget = Budget(100, forecasts={Tier.DETAIL: whole(520)})
    for slices in ([60, 60], [400]):
        budget.admit(Tier.DETAIL, np.array(slices))
    assert budget.chose_well(Amount(59, 118)) and not budget.chose_well(Amount(60, 120))


def test_the_parts_that_must_come_first_do():
    first = np.arange(50) == 37
    assert Budget(10).allot(Tier.DETAIL, parts(50, 10), 0, np.arange(50), 1, first).tolist() == (10 * first).tolist()


def test_only_a_part_that_could_never_fit_is_kept_in_part():
    def allotted(*slices):
        return Budget(800).allot(Tier.DETAIL, np.array(slices), 0, np.arange(len(slices)), 1).tolist()

    assert sorted(allotted(500, 500)) == [0, 500] and allotted(1000, 1000) == [400, 400]
    assert sorted(allotted(*[1000] * 100), reverse=True)[:9] == [100] * 8 + [0]


def test_a_choice_was_bad_if_room_is_left_or_the_forecast_was_far_off_or_a_later_tier_came_first():
    def cut(*offers, forecast=400):
        budget = Budget(100, forecasts={Tier.DETAIL: whole(forecast)})
        for tier, slices in offers:
            budget.admit(tier, parts(slices, 1))
        return budget

    even = cut((Tier.DETAIL, 400))
    assert even.chose_well(Amount(9, 18)) and not even.chose_well(Amount(11, 22))
    assert not cut((Tier.DETAIL, 150)).chose_well(NOTHING)
    assert not cut(*[(Tier.DETAIL, 100)] * 9).chose_well(NOTHING)
    assert not cut((Tier.DETAIL, 40), (Tier.MARKERS, 90), forecast=40).chose_well(NOTHING)
    assert not cut((Tier.DETAIL, 103), forecast=103).chose_well(Amount(3, 6))


def plan_for(**options):
    return Plan(Options.parse(options), 1, {}, 1000, None, 10**6)


def one_pass(events, size, offered=None, slices=None, profile=10_000, smallest=False):
    """Make a pass that kept so many events of slices, with 20,000 bytes that are no events."""
    budget = Budget(event_room=lambda tier: events)
    budget.admit(Tier.DETAIL, parts((offered or 100 * events) // 2, 1))
    return Pass(budget, slices or events // 2, size, 1, 6000, profile, smallest)


def test_a_pass_that_fits_and_is_full_or_whole_is_the_last():
    assert plan_for(max_size=100_000).after(one_pass(1000, 100_000)) is None
    assert plan_for(max_size=100_000).after(one_pass(1000, 75_000)) is None
    assert plan_for(max_size=100_000).after(one_pass(1000, 30_000, offered=1000)) is None


def test_a_pass_that_is_too_large_steps_back_by_what_an_event_took_and_then_by_twice_that():
    second = plan_for(max_size=100_000).after(one_pass(1000, 120_000))
    assert second.event_room == pytest.approx(1000 - 24_000 / 100)
    third = second.after(one_pass(760, 104_000))
    assert third.event_room == pytest.approx(760 - 2 * 8000 / (84_000 / 760))
    assert third.after(one_pass(100, 30_000, offered=10**5)) is None


def test_a_pass_with_much_room_left_is_bettered_and_bounds_the_search():
    second = plan_for(max_size=100_000).after(one_pass(1000, 40_000))
    assert second.event_room == pytest.approx(1000 + 50_000 / 20)
    assert second.after(one_pass(3500, 50_000)) is None and second.after(one_pass(1000, 40_000)) is None
    assert second.after(one_pass(3500, 49_000)).event_room > 3500
    third = second.after(one_pass(3500, 180_000))
    assert third.event_room == pytest.approx(2000)
    assert third.after(one_pass(2000, 101_000)).event_room == 1000


def test_the_whole_is_tried_once_if_it_may_fit():
    second = plan_for(max_size=100_000).after(one_pass(1000, 90_000, offered=1200))
    assert (second.event_room, second.slice_room) == (math.inf, math.inf)
    third = second.after(one_pass(1200, 101_000, offered=1200))
    assert third.event_room < 1200 and third.after(one_pass(1100, 95_000, offered=1200)) is None
    assert plan_for(max_size=100_000, max_slices=550).after(one_pass(1000, 90_000, offered=1200)) is None


def test_too_many_slices_leave_the_parts_what_the_fixed_ones_do_not_take():
    assert plan_for(max_slices=600).after(one_pass(1000, 10**6, slices=700)).slice_room == 600 - 200 - 4


def test_the_profiles_shrink_last_and_then_the_limit_is_refused():
    second = plan_for(max_size=100_000).after(one_pass(0, 103_000, profile=50_000))
    assert second.event_room == 0 and 46_000 < second.profile_room < 47_000
    with pytest.raises(Gpu2PerfettoError, match=r"--max-size .* 103,000"):
        second.after(one_pass(0, 103_000, smallest=True))
    with pytest.raises(Gpu2PerfettoError, match=r"--max-slices .* 9 slices"):
        plan_for(max_slices=8).after(one_pass(0, 100, slices=9))


def test_the_first_pass_takes_an_events_size_from_what_it_has_written():
    stream = SimpleNamespace(settle=lambda: None, bytes=360_000, events=80_000)
    plan = plan_for(max_size=1_000_000)
    kept = Plan(**vars(plan) | {"slice_room": math.inf}).budget(stream).admit(Tier.DETAIL, parts(1000, 500))
    assert 1000 * kept.sum() == 80_000 + (960_000 - 120_000 - 360_000) / 4


@pytest.fixture
def passes(monkeypatch):
    done, after = [], Plan.after
    monkeypatch.setattr(Plan, "after", lambda plan, latest: done.append(latest) or after(plan, latest))
    return done


@pytest.mark.parametrize("options", [{}, {"tracks": "-markers"}])
def test_the_first_plan_fills_a_slice_budget_with_markers_or_stages(tmp_path, passes, options):
    result = gpu2perfetto.convert(DEMO, output=tmp_path / "t.pftrace", max_slices=12_000, **options)
    assert len(passes) == 1 and 10_000 < result.slices <= 12_000


def test_many_dispatches_under_a_tight_size_take_two_passes(tmp_path, passes):
    (tmp_path / "in").mkdir()
    for dispatch in range(1, 73):
        shutil.copytree(DEMO_FOLDER, tmp_path / f"in/ui_output_agent_1_dispatch_{dispatch}")
    result = gpu2perfetto.convert(tmp_path / "in", output=tmp_path / "t.pftrace", max_size="200KB")
    assert len(passes) <= 2 and 100_000 < result.size <= 200_000


def test_many_dispatches_that_only_just_fit_are_whole_after_one_pass(tmp_path, passes):
    for dispatch in range(1, 73):
        shutil.copytree(DEMO_FOLDER, tmp_path / f"in/ui_output_agent_1_dispatch_{dispatch}")
    options = {"output": tmp_path / "t.pftrace", "se": 0, "simd": 0, "tracks": "-markers,-regions"}
    slices = gpu2perfetto.convert(tmp_path / "in", **options).slices
    result = gpu2perfetto.convert(tmp_path / "in", max_slices=int(1.02 * slices), **options)
    assert len(passes) == 2 and "budget" not in [problem.kind for problem in result.problems]


def test_an_offer_that_is_a_little_too_large_fills_the_room():
    budget = Budget(1000, forecasts={Tier.DETAIL: Forecast(105)})
    kept = [int(budget.admit(Tier.DETAIL, parts(1, 10), weight=1).sum()) for _ in range(105)]
    assert sum(kept) == 100
