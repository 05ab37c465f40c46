-- Whether the matrix unit is kept fed, and how busy the other pipes are (modelled)
select capture,
  json_extract(fields, @PIPE_SUMS.pipe) as pipe,
  json_extract(fields, @PIPE_SUMS.cycles) as cycles,
  round(100.0 * json_extract(fields, @PIPE_SUMS.share), 1) as percent
from _g2p_sum
where list = 'pipes'
order by capture, cycles desc
