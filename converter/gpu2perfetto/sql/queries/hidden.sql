-- Which stalls are exposed, and which are hidden because another wave on the SIMD issues
select capture, dispatch, code_object, pc, text, stall, hidden, exposed,
  round(100.0 * exposed / stall) as exposed_percent
from att_hotspot
where stall > 0
order by exposed desc, capture, code_object, pc
limit 50
