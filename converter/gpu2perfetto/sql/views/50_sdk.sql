-- SmartPerf SDK data.

-- Tracks of format 1 have no arguments. Their description is "<noun> <id> of the SmartPerf plugin <plugin>. SQL: <view>".
create or replace perfetto view _sdk_format_1 as
with described as (
  select id, parent_id, extract_arg(source_arg_set_id, 'description') as text from track
),
parted as (
  select id, parent_id, text, substr(text, instr(text, ' plugin ') + length(' plugin ')) as rest,
    iif(text glob 'Counter *', @SDK_COUNTERS, @SDK_SLICES) as view
  from described
  where text glob '*. ' || @VIEW_MARK || @SDK_COUNTERS or text glob '*. ' || @VIEW_MARK || @SDK_SLICES
)
select parted.id, view, cast(substr(text, instr(text, ' ') + 1) as int) as object_id, parent.name as capture,
  substr(rest, 1, length(rest) - length('. ' || @VIEW_MARK || view)) as plugin
from parted left join track as parent on parent.id = parted.parent_id;

create or replace perfetto table _sdk_track as
select t.id, track.name, view = @SDK_COUNTERS as is_counter, object_id, capture, plugin
from (
  select id, view, json_extract(arguments, @SDK_COUNTERS.id) as object_id,
    json_extract(arguments, @SDK_COUNTERS.capture) as capture, json_extract(arguments, @SDK_COUNTERS.plugin) as plugin
  from _g2p_described
  where view in (@SDK_COUNTERS, @SDK_SLICES) and json_valid(arguments)
  union all
  select * from _sdk_format_1
) as t cross join track on track.id = t.id
order by t.id;

create or replace perfetto view sdk_counter as
select t.plugin, t.object_id as counter_id, t.name, c.ts, cast(c.value as int) as value, t.capture
from _sdk_track as t cross join counter as c on c.track_id = t.id
where t.is_counter;

create or replace perfetto view sdk_slice as
select s.id as slice_id, t.plugin, t.object_id as track_id, t.name, s.ts, s.dur,
  extract_arg(s.arg_set_id, 'debug.value') as value, t.capture
from _sdk_track as t cross join slice as s on s.track_id = t.id
where not t.is_counter;

-- Every counter and slice track, with or without data.
create or replace perfetto view sdk_object as
select plugin, iif(is_counter, 'counter', 'slice track') as kind, object_id as id, name from _sdk_track
union
select extract_arg(s.arg_set_id, 'debug.plugin'), extract_arg(s.arg_set_id, 'debug.kind'),
  extract_arg(s.arg_set_id, 'debug.id'), s.name
from _g2p_described as t cross join slice as s on s.track_id = t.id
where t.view = @SDK_OBJECTS;

-- SmartPerf's own tables. It has one set for each plugin, which the last column stands in for.
create or replace perfetto view gpu_counter_object as
select id as counter_id, name as counter_name, plugin from sdk_object where kind = 'counter';

create or replace perfetto view counter_table as
select ts, counter_id, value, plugin from sdk_counter;

create or replace perfetto view slice_object_table as
select id as slice_id, name as slice_name, plugin from sdk_object where kind = 'slice track';

create or replace perfetto view slice_table as
select ts as start_ts, ts + dur as end_ts, track_id as slice_id, value, plugin from sdk_slice;
