-- The views of gpu2perfetto, for trace_processor v52 and later. docs/sql.md describes them.
-- They are tables, so that joins stay fast. Names that begin with _g2p are private.

-- A track's description ends with the name of its view. The lanes of one slot share a parent, and a rank but for its
-- last digit.
create or replace perfetto table _g2p_track as
with described as (
  select id, parent_id, extract_arg(source_arg_set_id, 'description') as description,
    extract_arg(source_arg_set_id, 'sibling_order_rank') as rank
  from track
  where source_arg_set_id is not null
)
select id, parent_id, ifnull(rank, 0) as rank, substr(description, instr(description, 'SQL: ') + 5) as view,
  (parent_id * 1024 + ifnull(rank, 0) / 10 % 1024) << 32 as slot_key
from described
where description glob '*SQL: *'
order by id;
