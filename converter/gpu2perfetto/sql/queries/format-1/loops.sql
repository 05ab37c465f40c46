-- How many cycles an iteration of each loop takes
select w.capture, w.dispatch, i.loop_pc, count(*) as iterations, sum(i.iteration = 0) as entries,
  sum(i.duration) as cycles, min(i.duration) as min, avg(i.duration) as mean, max(i.duration) as max, i.source
from att_iteration i join att_wave w on w.id = i.wave_id
group by w.capture, i.code_object, i.loop_pc
order by w.capture, cycles desc
