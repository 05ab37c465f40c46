-- The views of gpu2perfetto, for trace_processor v52 and later. docs/sql.md describes them.
-- Names that begin with an underscore are private.

-- A track's description ends with the name of its view, and then with its arguments as JSON if it has any.
create or replace perfetto table _g2p_described as
with marked as (
  select id, parent_id, name, ifnull(extract_arg(source_arg_set_id, 'sibling_order_rank'), 0) as rank,
    substr(description, instr(description, @VIEW_MARK) + length(@VIEW_MARK)) as mark
  from (select *, extract_arg(source_arg_set_id, 'description') as description from track)
  where instr(description, @VIEW_MARK)
)
select id, parent_id, name, rank, substr(mark, 1, instr(mark || ' ', ' ') - 1) as view,
  substr(mark, instr(mark || ' ', ' ')) as arguments
from marked;

-- Tracks of format 1 have no arguments. There, the lanes of a slot share a parent, and a rank but for its last digit.
-- A counter is named by its group. A pipe's CU is the rank of its parent or, but for the matrix lane, grandparent.
create or replace perfetto view _g2p_format_1 as
select t.id,
  case t.view
    when @COUNTERS then json_object('name', parent.name)
    when @PIPES then json_object(
      'se', (extract_arg(cu.source_arg_set_id, 'sibling_order_rank') - 1000) / 256,
      'cu', (extract_arg(cu.source_arg_set_id, 'sibling_order_rank') - 1000) % 256,
      'simd', iif(t.rank % 1000 = 0, t.rank, extract_arg(parent.source_arg_set_id, 'sibling_order_rank')) / 1000,
      'gpu_track', cu.parent_id)
    else json_object('parent', t.parent_id, 'slot', t.rank / 10)
  end as arguments
from _g2p_described t
left join track parent on parent.id = t.parent_id
left join track cu on cu.id = iif(t.rank % 1000 = 0, parent.id, parent.parent_id)
where not json_valid(t.arguments);

-- The tracks of one wave slot have equal arguments, and so an equal number as their slot.
create or replace perfetto table _g2p_track as
select id, parent_id, view, arguments, dense_rank() over (order by arguments) as slot
from (
  select id, parent_id, view, arguments from _g2p_described where json_valid(arguments)
  union all
  select t.id, t.parent_id, t.view, f.arguments from _g2p_format_1 f cross join _g2p_described t on t.id = f.id
)
order by id;
