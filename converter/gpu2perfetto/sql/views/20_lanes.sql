-- The views that can have millions of rows. Only each slice's wave is worked out ahead, since copying wide rows takes
-- as long as loading them. A + in a join keeps the query planner from turning it round, which would not be linear.
-- A + on a column keeps a filter on it out of the lookup by id, for which v52 can return the wrong row.

-- Equal sets of arguments are stored once, so each is read once.
create or replace perfetto table _g2p_args as
select id,
  extract_arg(id, 'debug.cycles') as cycles,
  extract_arg(id, 'debug.cycle_rounding') as rounding,
  extract_arg(id, 'debug.stall') as stall,
  extract_arg(id, 'debug.hidden') as hidden,
  extract_arg(id, 'debug.idle') as idle,
  extract_arg(id, 'debug.code_object') as code_object,
  extract_arg(id, 'debug.pc') as pc,
  extract_arg(id, 'debug.source') as source,
  extract_arg(id, 'debug.reason') as reason,
  extract_arg(id, 'debug.counter') as counter
from (
  select distinct arg_set_id as id from args
  where key in ('debug.pc', 'debug.reason', 'debug.cycles', 'debug.stall', 'debug.idle')
)
order by 1;

-- A slice belongs to the wave that began last in its slot. Where that is wrong, the slice names its wave.
create or replace perfetto table _g2p_key as
select t.slot_key + s.id as key, t.lane,
  iif(s.arg_set_id in (select arg_set_id from args where key = 'debug.wave'), extract_arg(s.arg_set_id, 'debug.wave'),
    null) as wave_id
from (
  select id, slot_key, case view when @INSTRUCTIONS then 0 when @STATES then 1 when @LOOPS then 2 end as lane
  from _g2p_track
) t cross join slice s on s.track_id = t.id
where t.lane is not null
order by 1;

create or replace perfetto table _g2p_owner as
select k.key & 4294967295 as slice_id, ifnull(k.wave_id, w.id) as wave_id, k.lane
from _g2p_wave w cross join _g2p_key k on k.key >= w.first_key and k.key < w.stop_key;

create or replace perfetto index _g2p_owner_by_slice on _g2p_owner(slice_id);

create or replace perfetto index _g2p_owner_by_wave on _g2p_owner(wave_id);

create or replace perfetto view _g2p_owned as
select o.lane, o.slice_id, o.wave_id,
  w.begin_cycle + ((s.ts - w.ts) * w.rate >> @RATE_BITS) + ifnull(a.rounding, 0) as cycle,
  ifnull(a.cycles, s.dur) as duration, +s.name as name, +s.category as category, s.arg_set_id as args,
  ifnull(a.stall, 0) as stall,
  iif(w.has_hidden, ifnull(a.hidden, 0), null) as hidden, ifnull(a.idle, 0) as idle, +a.code_object as code_object,
  +a.pc as pc, +a.source as source, +a.reason as reason
from _g2p_owner o
join slice s on s.id = +o.slice_id
join _g2p_wave w on w.id = +o.wave_id
left join _g2p_args a on a.id = +s.arg_set_id;

create or replace perfetto view att_instruction as
select slice_id, wave_id, cycle, category, stall, duration, idle, code_object, pc, nullif(name, category) as text,
  source, hidden, stall - hidden as exposed, reason
from _g2p_owned
where lane = 0;

-- In format 1, a state's slice has no category, and is named after the state.
create or replace perfetto view att_state as
select slice_id, wave_id, cycle, duration, ifnull(category, name) as state from _g2p_owned where lane = 1;

create or replace perfetto view att_iteration as
select slice_id, wave_id, pc as loop_pc, extract_arg(args, 'debug.iteration') as iteration, cycle, duration,
  code_object, source
from _g2p_owned
where lane = 2;

-- A marker lies on the track of its wave, and always names it.
create or replace perfetto table _g2p_marker_owner as
select s.id as slice_id, extract_arg(s.arg_set_id, 'debug.wave') as wave_id
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = @WAVES and s.category != 'wave'
order by 2, 1;

create or replace perfetto index _g2p_marker_by_slice on _g2p_marker_owner(slice_id);

create or replace perfetto view _g2p_marker as
select o.slice_id, o.wave_id, +s.name as name, +s.category as kind,
  w.begin_cycle + ((s.ts - w.ts) * w.rate >> @RATE_BITS) + ifnull(extract_arg(s.arg_set_id, 'debug.cycle_rounding'), 0)
    as cycle,
  ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), s.dur) as duration,
  extract_arg(s.arg_set_id, 'debug.depth') as depth,
  extract_arg(s.arg_set_id, 'debug.value') as value,
  extract_arg(s.arg_set_id, 'debug.status') = 'finished' as finished,
  extract_arg(s.arg_set_id, 'debug.location') as location
from _g2p_marker_owner o
join slice s on s.id = +o.slice_id
join _g2p_wave w on w.id = +o.wave_id;

create or replace perfetto view att_marker as
select slice_id, wave_id, name, kind, cycle, duration, depth, value, finished, location
from _g2p_marker
where kind != 'word';

create or replace perfetto view att_shaderdata as
select slice_id, wave_id, cycle, value from _g2p_marker where kind = 'word';

create or replace perfetto table att_wait as
select f.slice_in as wait_slice_id, f.slice_out as memory_slice_id, a.counter
from flow f
cross join slice s on s.id = f.slice_out
cross join _g2p_args a on a.id = s.arg_set_id
where a.counter is not null and +s.track_id in (select id from _g2p_track)
order by 1, 2;

create or replace perfetto index _g2p_wait_by_memory on att_wait(memory_slice_id);
