-- What changed from side A to side B, in a trace written by compare -o
-- The figures are cycles of the mean dispatch.
select json_extract(fields, @CHANGE_ROWS.place) as place,
  cast(json_extract(fields, @CHANGE_ROWS.a) as int) as a,
  cast(json_extract(fields, @CHANGE_ROWS.b) as int) as b,
  cast(json_extract(fields, @CHANGE_ROWS.change) as int) as change
from _g2p_sum
where list = 'changes'
