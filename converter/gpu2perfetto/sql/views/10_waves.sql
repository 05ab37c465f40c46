create or replace perfetto table att_capture as
select
  extract_arg(s.arg_set_id, 'debug.capture') as id,
  extract_arg(s.arg_set_id, 'debug.run') as run,
  extract_arg(s.arg_set_id, 'debug.agent') as agent,
  extract_arg(s.arg_set_id, 'debug.dispatch') as dispatch,
  extract_arg(s.arg_set_id, 'debug.gpu') as gpu,
  s.name as kernel,
  s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.waves') as waves,
  extract_arg(s.arg_set_id, 'debug.instructions') as instructions,
  extract_arg(s.arg_set_id, 'debug.workgroup_size') as workgroup_size,
  extract_arg(s.arg_set_id, 'debug.grid_size') as grid_size,
  extract_arg(s.arg_set_id, 'debug.vgprs') as vgprs,
  extract_arg(s.arg_set_id, 'debug.sgprs') as sgprs,
  extract_arg(s.arg_set_id, 'debug.lds_bytes') as lds_bytes
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = @CAPTURES
order by 1;

-- Slice ids rise with time, so a wave owns the slices of its slot from its own id up to the next wave's.
-- rate is the cycles in a nanosecond, in fixed point. shift, from format 3, takes a cycle to the report's axis.
create or replace perfetto table _g2p_wave as
with drawn as (
  select s.id as slice_id, s.ts, s.name, s.arg_set_id as args, t.slot
  from _g2p_track t cross join slice s on s.track_id = t.id
  where t.view = @WAVES and s.category = 'wave'
)
select extract_arg(args, 'debug.wave') as id, slice_id, ts, name, args,
  extract_arg(args, 'debug.capture') as capture,
  extract_arg(args, 'debug.begin_cycle') as begin_cycle,
  extract_arg(args, 'debug.shift') as shift,
  ifnull(extract_arg(args, 'debug.rate'), 1 << @RATE_BITS) as rate,
  (select extract_arg(s.arg_set_id, 'debug.code_object') from att_capture c cross join slice s on s.id = c.slice_id
    where c.id = extract_arg(args, 'debug.capture')) as usual_code_object,
  extract_arg(args, 'debug.hidden_stall') is null as has_hidden,
  slot, iif(row_number() over in_slot = 1, 0, slice_id) as first_slice_id,
  ifnull(lead(slice_id) over in_slot, 1 << 31) as stop_slice_id
from drawn
window in_slot as (partition by slot order by slice_id)
order by 1;

create or replace perfetto table att_wave as
select w.id, w.slice_id, w.capture, c.dispatch,
  extract_arg(args, 'debug.se') as se,
  extract_arg(args, 'debug.cu') as cu,
  extract_arg(args, 'debug.simd') as simd,
  extract_arg(args, 'debug.slot') as slot,
  w.name as kernel, w.begin_cycle,
  extract_arg(args, 'debug.end_cycle') as end_cycle,
  extract_arg(args, 'debug.status') = 'finished' as finished
from _g2p_wave w left join att_capture c on c.id = w.capture
order by 1;

create or replace perfetto index _g2p_wave_by_slice on att_wave(slice_id);
