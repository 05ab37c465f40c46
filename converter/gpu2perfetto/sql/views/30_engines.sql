create or replace perfetto table att_counter as
with samples as (
  select extract_arg(c.arg_set_id, 'debug.capture') as capture, c.arg_set_id as args, c.value, g.name
  from _g2p_track t
  cross join track g on g.id = t.parent_id
  cross join counter c on c.track_id = t.id
  where t.view = 'att_counter' and c.arg_set_id is not null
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

-- A pipe's period belongs to the capture of its GPU that began last. Only the matrix lane stands outside a group.
create or replace perfetto view att_pipe as
with lanes as (
  select t.id, iif(t.rank % 1000 = 0, p.id, p.parent_id) as cu_track, cast(substr(own.name, 6, 1) as int) as simd
  from _g2p_track t cross join track own on own.id = t.id cross join track p on p.id = t.parent_id
  where t.view = 'att_pipe'
),
captures as materialized (
  select c.id, t.parent_id as gpu, s.ts,
    ifnull(lead(s.ts) over (partition by t.parent_id order by s.ts), 1 << 62) as next_ts
  from att_capture c cross join slice s on s.id = c.slice_id cross join track t on t.id = s.track_id
),
placed as materialized (
  select l.id, l.simd, c.id as capture, c.ts, c.next_ts,
    extract_arg(cu.source_arg_set_id, 'sibling_order_rank') - 1000 as rank
  from lanes l cross join track cu on cu.id = l.cu_track join captures c on c.gpu = cu.parent_id
)
select s.id as slice_id, p.capture, p.rank / 256 as se, p.rank % 256 as cu, p.simd, s.name as pipe, s.ts,
  ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), s.dur) as duration
from placed p cross join slice s on s.track_id = p.id and s.ts >= p.ts and s.ts < p.next_ts;

create or replace perfetto view att_other_simd as
select s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.capture') as capture,
  extract_arg(s.arg_set_id, 'debug.se') as se,
  extract_arg(s.arg_set_id, 'debug.cu') as cu,
  extract_arg(s.arg_set_id, 'debug.cycle') as cycle,
  extract_arg(s.arg_set_id, 'debug.cycles') as duration,
  s.name as category
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = 'att_other_simd';

create or replace perfetto view host_dispatch as
select s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.dispatch') as dispatch,
  s.name as kernel,
  extract_arg(s.arg_set_id, 'debug.queue') as queue,
  extract_arg(s.arg_set_id, 'debug.start_ns') as start_ns,
  extract_arg(s.arg_set_id, 'debug.duration_ns') as duration_ns
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = 'host_dispatch';
