-- Which source lines stall
select capture, dispatch, source, sum(hits) as hits, sum(latency) as latency, sum(stall) as stall, sum(idle) as idle,
  sum(exposed) as exposed
from att_hotspot
where source is not null and hits > 0
group by capture, source
order by stall desc, capture, source
limit 50
