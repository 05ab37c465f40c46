-- How the traced waves' time divides into classes of instruction
select capture, dispatch,
  json_extract(fields, @CLASS_SUMS.category) as category,
  json_extract(fields, @CLASS_SUMS.hits) as hits,
  json_extract(fields, @CLASS_SUMS.latency) as latency,
  json_extract(fields, @CLASS_SUMS.stall) as stall,
  json_extract(fields, @CLASS_SUMS.idle) as idle,
  json_extract(fields, @CLASS_SUMS.exposed) as exposed
from _g2p_sum
where list = 'classes'
order by capture, latency desc
