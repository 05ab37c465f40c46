-- How the traced waves' time divides into classes of instruction
select w.capture, w.dispatch, i.category, count(*) as hits, sum(i.duration) as latency, sum(i.stall) as stall,
  sum(i.idle) as idle, sum(i.exposed) as exposed
from att_instruction i join att_wave w on w.id = i.wave_id
group by w.capture, i.category
order by w.capture, latency desc
