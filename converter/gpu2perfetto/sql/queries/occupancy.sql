-- How many waves a SIMD holds at most, beside what the kernel needs
select c.id as capture, c.dispatch, c.waves, json_extract(s.fields, @OCCUPANCY_SUMS.peak) as peak, c.vgprs, c.sgprs,
  c.lds_bytes, c.workgroup_size, c.kernel
from _g2p_sum s join att_capture c on c.id = s.capture
where s.list = 'occupancy' and c.waves > 0
order by c.id
