-- How the traced waves' time divides into states
select w.capture, w.dispatch, s.state, sum(s.duration) as cycles
from att_state s join att_wave w on w.id = s.wave_id
group by w.capture, s.state
order by w.capture, cycles desc
