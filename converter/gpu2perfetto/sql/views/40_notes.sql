create or replace perfetto table att_hotspot as
with totals as materialized (
  select extract_arg(s.arg_set_id, 'debug.capture') as capture, extract_arg(s.arg_set_id, 'debug.rows') as listed
  from _g2p_track t cross join slice s on s.track_id = t.id
  where t.view = @TOTALS
)
select totals.capture, c.dispatch,
  json_extract(r.value, @HOTSPOT.code_object) as code_object,
  json_extract(r.value, @HOTSPOT.pc) as pc,
  json_extract(r.value, @HOTSPOT.text) as text,
  json_extract(r.value, @HOTSPOT.source) as source,
  json_extract(r.value, @HOTSPOT.hits) as hits,
  json_extract(r.value, @HOTSPOT.latency) as latency,
  json_extract(r.value, @HOTSPOT.stall) as stall,
  json_extract(r.value, @HOTSPOT.idle) as idle,
  json_extract(r.value, @HOTSPOT.hidden) as hidden,
  json_extract(r.value, @HOTSPOT.stall) - json_extract(r.value, @HOTSPOT.hidden) as exposed,
  json_extract(r.value, @HOTSPOT.reason) as reason
from totals cross join att_capture c on c.id = totals.capture cross join json_each(totals.listed) r
order by 1, 3, 4;

create or replace perfetto index _g2p_hotspot_by_pc on att_hotspot(pc);

-- From format 2: the rows of the report's tables, as JSON. They cover the whole capture, whatever a budget left out.
create or replace perfetto table _g2p_sum as
with sums as materialized (
  select extract_arg(s.arg_set_id, 'debug.capture') as capture, extract_arg(s.arg_set_id, 'debug.tables') as tables
  from _g2p_track t cross join slice s on s.track_id = t.id
  where t.view = @TOTALS
)
select sums.capture, c.dispatch, t.key as list, r.value as fields
from sums
cross join att_capture c on c.id = sums.capture
cross join json_each(sums.tables) t
cross join json_each(t.value) r;

-- From format 3. An example is the instruction of its wave's slot that begins at the stored time. In real
-- time, several can begin in one nanosecond.
create or replace perfetto table att_cause as
with causes as materialized (
  select u.capture, u.fields, s.ts + json_extract(fields, @CAUSE_ROWS.offset) as ts,
    json_extract(fields, @CAUSE_ROWS.wave) as wave_id, json_extract(fields, @CAUSE_ROWS.pc) as pc
  from _g2p_sum u cross join att_capture c on c.id = u.capture cross join slice s on s.id = c.slice_id
  where u.list = 'causes'
)
select capture,
  json_extract(fields, @CAUSE_ROWS.rank) as rank,
  json_extract(fields, @CAUSE_ROWS.kind) as kind,
  json_extract(fields, @CAUSE_ROWS.bound) as bound,
  json_extract(fields, @CAUSE_ROWS.share) as share,
  pc,
  json_extract(fields, @CAUSE_ROWS.source) as source,
  json_extract(fields, @CAUSE_ROWS.title) as title,
  json_extract(fields, @CAUSE_ROWS.advice) as advice,
  (select min(s.id)
    from _g2p_wave w
    cross join _g2p_lane t on t.slot = w.slot and t.view = @INSTRUCTIONS
    cross join slice s on s.ts = c.ts and +s.track_id = t.id
    where w.id = c.wave_id and extract_arg(s.arg_set_id, 'debug.pc') is c.pc
      and s.category = json_extract(c.fields, @CAUSE_ROWS.category)
      and ifnull(extract_arg(s.arg_set_id, 'debug.cycles'), s.dur) = json_extract(c.fields, @CAUSE_ROWS.cycles)
  ) as slice_id
from causes c;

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
where t.view = @PROBLEMS
order by s.id;

-- The views that a budget took rows from. A capture's problem lists them; in format 1, only its message does.
create or replace perfetto view _g2p_cut as
with parts as (
  select part.key as name, v.value as view from json_each(@VIEWS_OF_PARTS) part cross join json_each(part.value) v
)
select distinct parts.view, p.message
from att_problem p cross join slice s on s.id = p.slice_id cross join parts
where p.kind = 'budget' and iif(extract_arg(s.arg_set_id, 'debug.left_out') is null,
  p.message glob '*[0-9] ' || parts.name || ', *' or p.message glob '*[0-9] ' || parts.name || ' to stay *',
  parts.name in (select key from json_each(extract_arg(s.arg_set_id, 'debug.left_out'))));
