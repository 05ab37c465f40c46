create or replace perfetto table att_hotspot as
with totals as materialized (
  select extract_arg(s.arg_set_id, 'debug.capture') as capture, extract_arg(s.arg_set_id, 'debug.rows') as listed
  from _g2p_track t cross join slice s on s.track_id = t.id
  where t.view = 'att_hotspot'
)
select totals.capture, c.dispatch,
  json_extract(r.value, '$[0]') as code_object,
  json_extract(r.value, '$[1]') as pc,
  json_extract(r.value, '$[2]') as text,
  json_extract(r.value, '$[3]') as source,
  json_extract(r.value, '$[4]') as hits,
  json_extract(r.value, '$[5]') as latency,
  json_extract(r.value, '$[6]') as stall,
  json_extract(r.value, '$[7]') as idle,
  json_extract(r.value, '$[8]') as hidden,
  json_extract(r.value, '$[6]') - json_extract(r.value, '$[8]') as exposed
from totals cross join att_capture c on c.id = totals.capture cross join json_each(totals.listed) r
order by 1, 3, 4;

create or replace perfetto index _g2p_hotspot_by_pc on att_hotspot(pc);

create or replace perfetto table att_problem as
select
  extract_arg(s.arg_set_id, 'debug.capture') as capture,
  extract_arg(s.arg_set_id, 'debug.dispatch') as dispatch,
  extract_arg(s.arg_set_id, 'debug.se') as se,
  s.name as kind,
  extract_arg(s.arg_set_id, 'debug.count') as count,
  extract_arg(s.arg_set_id, 'debug.message') as message,
  s.id as slice_id
from _g2p_track t cross join slice s on s.track_id = t.id
where t.view = 'att_problem'
order by s.id;
