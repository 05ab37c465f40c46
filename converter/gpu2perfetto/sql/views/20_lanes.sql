-- The views that can have millions of rows. Only the columns that they are joined on are worked out ahead, since
-- copying wide rows takes as long as loading them.

-- A slice belongs to the wave that began last in its slot. Where that is wrong, the slice names its wave, in one of
-- these sets of arguments. Waves and markers name theirs too, and alone have a status.
create or replace perfetto table _g2p_naming as
select arg_set_id as id, int_value as wave_id
from args
where key = 'debug.wave' and extract_arg(arg_set_id, 'debug.status') is null
order by 1;

create or replace perfetto table _g2p_lane as select slot, view, id from _g2p_track order by slot;

-- The wave, the cycle and the arguments of each slice of a view. The set of arguments -1 stands for none.
create or replace perfetto macro _g2p_owners(view Expr) returns TableOrSubquery as (
  select slice_id, wave_id, ifnull(args, -1) as args, begin_cycle + (since_ns * rate >> @RATE_BITS)
    + iif(args in (select arg_set_id from args where key = 'debug.cycle_rounding'),
      extract_arg(args, 'debug.cycle_rounding'), 0) as cycle
  from (
    select s.id as slice_id, w.id as wave_id, s.arg_set_id as args, w.begin_cycle, w.rate, s.ts - w.ts as since_ns
    from _g2p_wave w
    cross join _g2p_lane t on t.slot = w.slot and t.view = $view
    cross join slice s on s.id >= w.first_slice_id and s.id < w.stop_slice_id and s.track_id = t.id
    where ifnull(s.arg_set_id, -1) not in (select id from _g2p_naming)
    union all
    select s.id, w.id, s.arg_set_id, w.begin_cycle, w.rate, s.ts - w.ts
    from (select 1 from _g2p_naming limit 1)
    cross join _g2p_lane t on t.view = $view
    cross join slice s on s.track_id = t.id
    cross join _g2p_naming n on n.id = s.arg_set_id
    cross join _g2p_wave w on w.id = n.wave_id
  )
);

create or replace perfetto table _g2p_instruction as select * from _g2p_owners!(@INSTRUCTIONS);

create or replace perfetto index _g2p_instruction_by_slice on _g2p_instruction(slice_id);

create or replace perfetto index _g2p_instruction_by_wave on _g2p_instruction(wave_id);

-- Equal sets of arguments are stored once, so each is read once.
create or replace perfetto table _g2p_args as
select id,
  extract_arg(id, 'debug.cycles') as cycles,
  ifnull(extract_arg(id, 'debug.stall'), 0) as stall,
  ifnull(extract_arg(id, 'debug.hidden'), 0) as hidden,
  ifnull(extract_arg(id, 'debug.idle'), 0) as idle,
  extract_arg(id, 'debug.code_object') as code_object,
  extract_arg(id, 'debug.pc') as pc,
  extract_arg(id, 'debug.source') as source,
  extract_arg(id, 'debug.reason') as reason,
  extract_arg(id, 'debug.counter') as counter
from (select distinct +args as id from _g2p_instruction)
order by 1;

-- A + keeps the query planner from turning a join round, which would not be linear. A cast keeps a filter out of the
-- lookup by id, for which v52 can return the wrong row, and lets SQLite index the column for a left join.
create or replace perfetto view att_instruction as
select o.slice_id, o.wave_id, o.cycle, cast(s.category as text) as category, a.stall,
  ifnull(a.cycles, s.dur) as duration, a.idle,
  cast(ifnull(a.code_object, iif(a.pc is null, null, w.usual_code_object)) as int) as code_object,
  cast(a.pc as int) as pc, cast(nullif(s.name, s.category) as text) as text, cast(a.source as text) as source,
  iif(w.has_hidden, a.hidden, null) as hidden, iif(w.has_hidden, a.stall - a.hidden, null) as exposed,
  cast(a.reason as text) as reason, o.cycle + w.shift as elapsed
from _g2p_instruction o
join slice s on s.id = +o.slice_id
join _g2p_wave w on w.id = +o.wave_id
join _g2p_args a on a.id = +o.args;

create or replace perfetto table _g2p_state as select * from _g2p_owners!(@STATES);

create or replace perfetto index _g2p_state_by_slice on _g2p_state(slice_id);

create or replace perfetto index _g2p_state_by_wave on _g2p_state(wave_id);

-- In format 1, a state's slice has no category, and is named after the state.
create or replace perfetto view att_state as
select o.slice_id, o.wave_id, o.cycle, ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), s.dur) as duration,
  cast(ifnull(s.category, s.name) as text) as state
from _g2p_state o join slice s on s.id = +o.slice_id;

create or replace perfetto table att_iteration as
select o.slice_id, o.wave_id, extract_arg(o.args, 'debug.pc') as loop_pc,
  extract_arg(o.args, 'debug.iteration') as iteration, o.cycle,
  ifnull(extract_arg(o.args, 'debug.cycles'), s.dur) as duration,
  ifnull(extract_arg(o.args, 'debug.code_object'), w.usual_code_object) as code_object,
  extract_arg(o.args, 'debug.source') as source
from _g2p_owners!(@LOOPS) o cross join slice s on s.id = o.slice_id cross join _g2p_wave w on w.id = o.wave_id
order by o.wave_id, o.cycle, o.slice_id;

create or replace perfetto index _g2p_iteration_by_slice on att_iteration(slice_id);

-- A marker lies on the track of its wave, and always names it.
create or replace perfetto table _g2p_marker_owner as
select s.id as slice_id, w.id as wave_id,
  w.begin_cycle + ((s.ts - w.ts) * w.rate >> @RATE_BITS) + ifnull(extract_arg(s.arg_set_id, 'debug.cycle_rounding'), 0)
    as cycle
from _g2p_track t
cross join slice s on s.track_id = t.id
cross join _g2p_wave w on w.id = extract_arg(s.arg_set_id, 'debug.wave')
where t.view = @WAVES and s.category != 'wave'
order by 2, 1;

create or replace perfetto index _g2p_marker_by_slice on _g2p_marker_owner(slice_id);

create or replace perfetto view _g2p_marker as
select o.slice_id, o.wave_id, cast(s.name as text) as name, cast(s.category as text) as kind, o.cycle,
  ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), s.dur) as duration,
  extract_arg(s.arg_set_id, 'debug.depth') as depth,
  extract_arg(s.arg_set_id, 'debug.value') as value,
  extract_arg(s.arg_set_id, 'debug.status') = 'finished' as finished,
  extract_arg(s.arg_set_id, 'debug.location') as location
from _g2p_marker_owner o join slice s on s.id = +o.slice_id;

create or replace perfetto view att_marker as
select slice_id, wave_id, name, kind, cycle, duration, depth, value, finished, location
from _g2p_marker
where kind != 'word';

create or replace perfetto view att_shaderdata as
select slice_id, wave_id, cycle, value from _g2p_marker where kind = 'word';

create or replace perfetto table _g2p_run as select * from _g2p_owners!(@REGIONS);

create or replace perfetto table att_region as
select o.slice_id, o.wave_id, s.name, s.category as kind, o.cycle,
  ifnull(extract_arg(o.args, 'debug.cycles'), s.dur) as duration, ifnull(extract_arg(o.args, 'debug.depth'), 0) as depth
from _g2p_run o cross join slice s on s.id = o.slice_id
union all
select slice_id, wave_id, name, 'marker', cycle, duration, depth from _g2p_marker where kind = 'scope'
order by 2, 5, 7;

create or replace perfetto index _g2p_region_by_slice on att_region(slice_id);

-- The other arrows from an instruction lead to the marks of causes, whose track has no view.
create or replace perfetto table att_wait as
select f.slice_in as wait_slice_id, f.slice_out as memory_slice_id, a.counter
from flow f
cross join slice s on s.id = f.slice_out
cross join _g2p_args a on a.id = s.arg_set_id
cross join slice wait on wait.id = f.slice_in
where +a.counter is not null and +wait.track_id in (select id from _g2p_track)
order by 1, 2;

create or replace perfetto index _g2p_wait_by_memory on att_wait(memory_slice_id);
