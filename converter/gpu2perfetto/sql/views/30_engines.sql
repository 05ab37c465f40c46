create or replace perfetto table att_counter as
with samples as (
  select extract_arg(c.arg_set_id, 'debug.capture') as capture, c.arg_set_id as args, c.value,
    json_extract(t.arguments, @COUNTERS.name) as name
  from _g2p_track t
  cross join counter c on c.track_id = t.id
  where t.view = @COUNTERS and c.arg_set_id is not null
)
select s.capture, c.dispatch,
  extract_arg(args, 'debug.se') as se,
  extract_arg(args, 'debug.cu') as cu,
  extract_arg(args, 'debug.index') as counter_index,
  s.name,
  extract_arg(args, 'debug.cycle') as cycle,
  cast(s.value as int) as value
from samples s join att_capture c on c.id = s.capture
order by capture, se, cu, counter_index, cycle;

-- In format 1, a pipe's period does not name its capture. It belongs to the one of its GPU that began last.
create or replace perfetto table _g2p_pipe as
with lanes as (
  select id, json_extract(arguments, @PIPES.se) as se, json_extract(arguments, @PIPES.cu) as cu,
    json_extract(arguments, @PIPES.simd) as simd, json_extract(arguments, '$.gpu_track') as gpu_track
  from _g2p_track
  where view = @PIPES
),
captures as materialized (
  select c.id, t.parent_id as gpu_track, s.ts, lead(s.ts) over (partition by t.parent_id order by s.ts) as next_ts
  from att_capture c cross join slice s on s.id = c.slice_id cross join track t on t.id = s.track_id
)
select l.id, l.se, l.cu, l.simd, c.id as capture, ifnull(c.ts, 0) as ts, ifnull(c.next_ts, 1 << 62) as next_ts
from lanes l left join captures c on c.gpu_track = l.gpu_track;

create or replace perfetto view att_pipe as
select s.id as slice_id, ifnull(p.capture, extract_arg(s.arg_set_id, 'debug.capture')) as capture, p.se, p.cu, p.simd,
  s.name as pipe, s.ts, ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), s.dur) as duration
from _g2p_pipe p cross join slice s on s.track_id = p.id and s.ts >= p.ts and s.ts < p.next_ts;

create or replace perfetto view att_other_simd as
select s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.capture') as capture,
  extract_arg(s.arg_set_id, 'debug.se') as se,
  extract_arg(s.arg_set_id, 'debug.cu') as cu,
  extract_arg(s.arg_set_id, 'debug.cycle') as cycle,
  extract_arg(s.arg_set_id, 'debug.cycles') as duration,
  s.name as category
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = @OTHER_SIMD;

create or replace perfetto view host_dispatch as
select s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.dispatch') as dispatch,
  s.name as kernel,
  extract_arg(s.arg_set_id, 'debug.queue') as queue,
  extract_arg(s.arg_set_id, 'debug.start_ns') as start_ns,
  extract_arg(s.arg_set_id, 'debug.duration_ns') as duration_ns
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = @HOST_DISPATCHES;
