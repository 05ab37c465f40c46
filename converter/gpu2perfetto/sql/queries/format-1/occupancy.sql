-- How many waves a SIMD holds at most, beside what the kernel needs
with changes as (
  select capture, se, cu, simd, begin_cycle as cycle, 1 as change from att_wave
  union all
  select capture, se, cu, simd, max(begin_cycle, end_cycle), -1 from att_wave
),
resident as (
  select capture, sum(change) over (partition by capture, se, cu, simd order by cycle) as waves from changes
),
peaks as (select capture, max(waves) as peak from resident group by capture)
select c.id as capture, c.dispatch, c.waves, p.peak, c.vgprs, c.sgprs, c.lds_bytes, c.workgroup_size, c.kernel
from att_capture c join peaks p on p.capture = c.id
order by c.id
