create or replace perfetto view rgp_marker as
select s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.file') as file,
  json_extract(t.arguments, @RGP_COMMANDS.queue) as queue,
  s.category as kind, s.name, s.ts, s.dur, s.depth, s.parent_id,
  extract_arg(s.arg_set_id, 'debug.labels') as labels,
  extract_arg(s.arg_set_id, 'debug.cycle') as cycle,
  ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), 0) as duration,
  ifnull(extract_arg(s.arg_set_id, 'debug.status'), 'finished') as status,
  extract_arg(s.arg_set_id, 'debug.dispatch') as dispatch,
  extract_arg(s.arg_set_id, 'debug.pipeline') as pipeline
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = @RGP_COMMANDS;

create or replace perfetto view rgp_queue_event as
select s.id as slice_id,
  extract_arg(s.arg_set_id, 'debug.file') as file,
  json_extract(t.arguments, @RGP_QUEUE_EVENTS.queue) as queue,
  s.name, s.ts, s.dur,
  extract_arg(s.arg_set_id, 'debug.ticks') as ticks,
  extract_arg(s.arg_set_id, 'debug.submitted_ts') as submitted_ts,
  extract_arg(s.arg_set_id, 'debug.frame') as frame
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = @RGP_QUEUE_EVENTS;

-- A value stands at the start of its interval. Only the zero that closes a file's last interval has an argument.
create or replace perfetto view rgp_counter as
with samples as (
  select t.arguments, c.ts, c.value, c.arg_set_id,
    lead(c.ts) over (partition by c.track_id order by c.ts, c.id) - c.ts as dur
  from _g2p_track t cross join counter c on c.track_id = t.id
  where t.view = @RGP_COUNTERS
)
select json_extract(arguments, @RGP_COUNTERS.name) as name,
  json_extract(arguments, @RGP_COUNTERS.unit) as unit,
  ts, dur, value
from samples
where extract_arg(arg_set_id, 'debug.closing') is null;
