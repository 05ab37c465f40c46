-- What changed from the first run to the last, in a trace written by compare -o
with sides as (
  select iif(c.run = (select run from att_capture order by id limit 1), 'a', 'b') as side, h.latency + h.idle as cycles,
    ifnull(replace(h.source, rtrim(h.source, replace(h.source, '/', '')), ''),
      substr(h.text, 1, instr(h.text || ' ', ' ') - 1)) as place
  from att_hotspot h join att_capture c on c.id = h.capture
)
select place, sum(cycles * (side = 'a')) as a, sum(cycles * (side = 'b')) as b,
  sum(iif(side = 'b', cycles, -cycles)) as change
from sides
group by place
having change != 0 and (select count(distinct run) from att_capture) > 1
order by abs(change) desc
limit 50
