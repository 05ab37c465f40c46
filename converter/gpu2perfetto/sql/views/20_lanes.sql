-- The slices of the lanes below the waves, and the markers inside them. A marker names its wave.
create or replace perfetto table _g2p_slice as
select t.slot_key + s.id as key, s.id, s.ts, s.dur, s.name, s.category, ifnull(s.arg_set_id, -1) as args,
  iif(t.view = 'att_wave', 'att_marker', t.view) as view
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view in ('att_instruction', 'att_state', 'att_iteration') or (t.view = 'att_wave' and s.category != 'wave')
order by 1;

-- Equal sets of arguments are stored once, so each is read once.
create or replace perfetto table _g2p_args as
select args as id,
  extract_arg(args, 'debug.wave') as wave,
  extract_arg(args, 'debug.cycles') as cycles,
  ifnull(extract_arg(args, 'debug.cycle_rounding'), 0) as rounding,
  ifnull(extract_arg(args, 'debug.stall'), 0) as stall,
  ifnull(extract_arg(args, 'debug.hidden'), 0) as hidden,
  ifnull(extract_arg(args, 'debug.idle'), 0) as idle,
  extract_arg(args, 'debug.code_object') as code_object,
  extract_arg(args, 'debug.pc') as pc,
  extract_arg(args, 'debug.source') as source,
  extract_arg(args, 'debug.counter') as counter
from (select distinct args from _g2p_slice where args >= 0)
union all
select -1, null, null, 0, 0, 0, 0, null, null, null, null
order by 1;

create or replace perfetto table _g2p_stray as
select s.key, a.wave
from _g2p_slice s
cross join _g2p_args a on a.id = s.args
where s.args in (select id from _g2p_args where wave is not null);

create or replace perfetto view _g2p_owned as
select s.view, s.id as slice_id, w.id as wave_id, w.begin_cycle + ((s.ts - w.ts) * w.rate >> 16) + a.rounding as cycle,
  ifnull(a.cycles, s.dur) as duration, s.name, s.category, s.args,
  a.stall, a.hidden, a.idle, a.code_object, a.pc, a.source, a.counter
from _g2p_wave w
cross join _g2p_slice s on s.key > w.first_key and s.key < w.stop_key
cross join _g2p_args a on a.id = s.args
where a.wave is null
union all
select s.view, s.id, w.id, w.begin_cycle + ((s.ts - w.ts) * w.rate >> 16) + a.rounding,
  ifnull(a.cycles, s.dur), s.name, s.category, s.args,
  a.stall, a.hidden, a.idle, a.code_object, a.pc, a.source, a.counter
from _g2p_stray stray
cross join _g2p_slice s on s.key = stray.key
cross join _g2p_args a on a.id = s.args
cross join _g2p_wave w on w.id = stray.wave;

create or replace perfetto table att_instruction as
select slice_id, wave_id, cycle, category, stall, duration, idle, code_object, pc, nullif(name, category) as text,
  source, hidden, stall - hidden as exposed
from _g2p_owned
where view = 'att_instruction'
order by wave_id, cycle, slice_id;

create or replace perfetto index _g2p_instruction_by_slice on att_instruction(slice_id);

create or replace perfetto table att_state as
select slice_id, wave_id, cycle, duration, name as state
from _g2p_owned
where view = 'att_state'
order by wave_id, cycle, slice_id;

create or replace perfetto index _g2p_state_by_slice on att_state(slice_id);

create or replace perfetto table att_iteration as
select slice_id, wave_id, pc as loop_pc, extract_arg(args, 'debug.iteration') as iteration, cycle, duration,
  code_object, source
from _g2p_owned
where view = 'att_iteration'
order by wave_id, cycle, slice_id;

create or replace perfetto index _g2p_iteration_by_slice on att_iteration(slice_id);

create or replace perfetto table _g2p_marker as
select slice_id, wave_id, name, category as kind, cycle, duration,
  extract_arg(args, 'debug.depth') as depth,
  extract_arg(args, 'debug.value') as value,
  extract_arg(args, 'debug.status') = 'finished' as finished,
  extract_arg(args, 'debug.location') as location
from _g2p_owned
where view = 'att_marker'
order by wave_id, cycle, slice_id;

create or replace perfetto index _g2p_marker_by_slice on _g2p_marker(slice_id);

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
