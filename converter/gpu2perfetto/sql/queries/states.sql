-- How the traced waves' time divides into states
select capture, dispatch,
  json_extract(fields, @STATE_SUMS.state) as state,
  json_extract(fields, @STATE_SUMS.cycles) as cycles
from _g2p_sum
where list = 'states'
order by capture, cycles desc
