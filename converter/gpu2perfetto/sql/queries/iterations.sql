-- How one iteration of a loop differs from the next, over all waves
select w.capture, w.dispatch, i.loop_pc, i.iteration, count(*) as executions, min(i.duration) as min,
  avg(i.duration) as mean, max(i.duration) as max
from att_iteration i join att_wave w on w.id = i.wave_id
group by w.capture, i.code_object, i.loop_pc, i.iteration
order by w.capture, i.loop_pc, i.iteration
