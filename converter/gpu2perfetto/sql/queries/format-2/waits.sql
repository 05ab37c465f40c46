-- Which memory instructions each wait is waiting for
with pairs as materialized (
  select w.capture, w.dispatch, wait.code_object, wait.pc as wait_pc, memory.pc as memory_pc, memory.text as memory,
    x.counter, count(*) as count
  from att_wait x
  cross join att_instruction wait on wait.slice_id = x.wait_slice_id
  cross join att_instruction memory on memory.slice_id = x.memory_slice_id
  cross join att_wave w on w.id = wait.wave_id
  group by w.capture, wait.code_object, wait.pc, memory.code_object, memory.pc, x.counter
)
select p.capture, p.dispatch, p.wait_pc, h.text as wait, h.stall, p.memory_pc, p.memory, p.counter, p.count
from pairs p
left join att_hotspot h on h.pc = p.wait_pc and h.capture = p.capture and h.code_object = p.code_object
order by h.stall desc, p.capture, p.wait_pc, p.count desc, p.memory_pc
