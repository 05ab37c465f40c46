-- Which memory instructions each wait is waiting for
with pairs as materialized (
  select capture, dispatch,
    json_extract(fields, @WAIT_ROWS.code_object) as code_object,
    json_extract(fields, @WAIT_ROWS.pc) as pc,
    json_extract(fields, @WAIT_ROWS.memory_code_object) as memory_code_object,
    json_extract(fields, @WAIT_ROWS.memory_pc) as memory_pc,
    json_extract(fields, @WAIT_ROWS.counter) as counter,
    json_extract(fields, @WAIT_ROWS.count) as count
  from _g2p_sum
  where list = 'waits'
)
select p.capture, p.dispatch, p.pc as wait_pc, w.text as wait, w.stall, p.memory_pc, m.text as memory, p.counter, p.count
from pairs p
left join att_hotspot w on w.pc = p.pc and w.capture = p.capture and w.code_object = p.code_object
left join att_hotspot m on m.pc = p.memory_pc and m.capture = p.capture and m.code_object = p.memory_code_object
order by w.stall desc, p.capture, p.pc, p.count desc, p.memory_pc
