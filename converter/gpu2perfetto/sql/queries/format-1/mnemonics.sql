-- Which kinds of instruction stall
select capture, dispatch, substr(text, 1, instr(text || ' ', ' ') - 1) as mnemonic, reason, sum(hits) as hits,
  sum(latency) as latency, sum(stall) as stall, sum(idle) as idle, sum(exposed) as exposed
from att_hotspot
where hits > 0
group by capture, mnemonic
order by capture, stall desc, mnemonic
