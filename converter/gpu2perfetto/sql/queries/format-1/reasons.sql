-- Why the waves stall
select capture, dispatch, reason, sum(stall) as stall, 100.0 as percent
from att_hotspot
where stall > 0
group by capture
order by capture
