-- How long each marker scope takes, over all waves
select capture, dispatch,
  json_extract(fields, @MARKER_SUMS.name) as name,
  json_extract(fields, @MARKER_SUMS.count) as count,
  json_extract(fields, @MARKER_SUMS.unfinished) as unfinished,
  json_extract(fields, @MARKER_SUMS.cycles) as cycles,
  json_extract(fields, @MARKER_SUMS.min) as min,
  json_extract(fields, @MARKER_SUMS.mean) as mean,
  json_extract(fields, @MARKER_SUMS.max) as max
from _g2p_sum
where list = 'markers'
order by capture, cycles desc
