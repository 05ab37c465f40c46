-- Whether the matrix unit is kept fed, and how busy the other pipes are (modelled)
with simds as materialized (
  select capture, max(end_cycle) - min(begin_cycle) as cycles
  from att_wave
  group by capture, se, cu, simd
  having max(id in (select distinct wave_id from att_instruction))
)
select p.capture, p.pipe, sum(p.duration) as cycles,
  round(100.0 * sum(p.duration) / (select sum(cycles) from simds where capture = p.capture), 1) as percent
from att_pipe p
group by p.capture, p.pipe
order by p.capture, cycles desc
