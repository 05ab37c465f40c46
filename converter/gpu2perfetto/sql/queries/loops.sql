-- How many cycles an iteration of each loop takes
select capture, dispatch,
  json_extract(fields, @LOOP_SUMS.pc) as loop_pc,
  json_extract(fields, @LOOP_SUMS.count) as iterations,
  json_extract(fields, @LOOP_SUMS.entries) as entries,
  json_extract(fields, @LOOP_SUMS.cycles) as cycles,
  json_extract(fields, @LOOP_SUMS.min) as min,
  json_extract(fields, @LOOP_SUMS.mean) as mean,
  json_extract(fields, @LOOP_SUMS.max) as max,
  json_extract(fields, @LOOP_SUMS.source) as source
from _g2p_sum
where list = 'loops'
order by capture, cycles desc
