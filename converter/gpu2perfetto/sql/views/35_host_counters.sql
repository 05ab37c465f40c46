-- The counters of rocprofv3 --pmc. A sample with no dispatch only brings a track back to 0.
create or replace perfetto view host_counter as
select extract_arg(c.arg_set_id, 'debug.dispatch') as dispatch,
  extract_arg(c.arg_set_id, 'debug.kernel') as kernel,
  json_extract(t.arguments, @HOST_COUNTERS.name) as name,
  c.value
from _g2p_track t cross join counter c on c.track_id = t.id
where t.view = @HOST_COUNTERS and extract_arg(c.arg_set_id, 'debug.dispatch') is not null;
