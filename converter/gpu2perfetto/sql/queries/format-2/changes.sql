-- What changed from side A to side B, in a trace written by compare -o
-- The figures are cycles of the mean dispatch. A trace that names no sides has two if it has exactly two runs.
with wave_rates as (
  select w.capture, 1.0 * sum(w.end_cycle - w.begin_cycle) / sum(s.dur) as cycles_per_ns
  from att_wave w join slice s on s.id = w.slice_id
  group by w.capture
),
captures as materialized (
  select c.id, c.kernel, s.dur * ifnull(r.cycles_per_ns, 1) as cycles,
    case
      when c.run glob '[AB]: *' then substr(c.run, 1, 1)
      when (select count(distinct run) from att_capture) = 2
        then iif(c.run = (select run from att_capture order by id limit 1), 'A', 'B')
    end as side
  from att_capture c join slice s on s.id = c.slice_id left join wave_rates r on r.capture = c.id
),
code as materialized (
  select capture, row_number() over (partition by capture order by code_object, pc) as position,
    substr(text, 1, instr(text || ' ', ' ') - 1) as mnemonic,
    replace(source, rtrim(source, replace(source, '/', '')), '') as line,
    1.0 * (latency + idle) / sum(latency + idle) over (partition by capture) as share
  from att_hotspot
),
-- Captures with the same mnemonics in the same order all go by the lines of the first, however their own have moved.
builds as materialized (
  select capture, min(capture) over (partition by mnemonics) as first_capture
  from (
    select capture, group_concat(position || ifnull(mnemonic, '')) as mnemonics
    from (select * from code order by capture, position)
    group by capture
  )
),
weights as materialized (
  select id, side, cycles / count(*) over (partition by side, kernel) as cycles
  from captures
  where side is not null and id in (select capture from code where share is not null)
),
places as (
  select coalesce(first.line, first.mnemonic, 'unknown') as place,
    total(code.share * w.cycles * (w.side = 'A')) as a,
    total(code.share * w.cycles * (w.side = 'B')) as b
  from weights w
  join builds on builds.capture = w.id
  join code on code.capture = w.id
  join code first on first.capture = builds.first_capture and first.position = code.position
  group by place
)
select place, cast(round(a) as int) as a, cast(round(a) + round(b - a) as int) as b, cast(round(b - a) as int) as change
from places
where round(b - a) != 0 and (select count(distinct side) from weights) = 2
order by abs(b - a) desc, place
limit 50
