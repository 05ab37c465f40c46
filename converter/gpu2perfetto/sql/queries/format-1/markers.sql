-- How long each marker scope takes, over all waves
select w.capture, w.dispatch, m.name, count(*) as count, sum(not m.finished) as unfinished, sum(m.duration) as cycles,
  min(m.duration) as min, avg(m.duration) as mean, max(m.duration) as max
from att_marker m join att_wave w on w.id = m.wave_id
where m.kind = 'scope'
group by w.capture, m.name
order by w.capture, cycles desc
