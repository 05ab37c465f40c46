-- Why the waves stall
select capture, dispatch,
  json_extract(fields, @REASON_SUMS.reason) as reason,
  json_extract(fields, @REASON_SUMS.stall) as stall,
  round(100.0 * json_extract(fields, @REASON_SUMS.stall)
    / sum(json_extract(fields, @REASON_SUMS.stall)) over (partition by capture), 1) as percent
from _g2p_sum
where list = 'reasons'
order by capture, stall desc
