-- Which instructions stall, and how much of that no other wave hides
select capture, dispatch, code_object, pc, text, hits, latency, stall, idle, exposed, source
from att_hotspot
where stall > 0
order by stall desc, capture, code_object, pc
limit 50
