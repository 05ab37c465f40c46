-- Which kinds of instruction stall
select capture, dispatch,
  json_extract(fields, @MNEMONIC_SUMS.mnemonic) as mnemonic,
  json_extract(fields, @MNEMONIC_SUMS.reason) as reason,
  json_extract(fields, @MNEMONIC_SUMS.hits) as hits,
  json_extract(fields, @MNEMONIC_SUMS.latency) as latency,
  json_extract(fields, @MNEMONIC_SUMS.stall) as stall,
  json_extract(fields, @MNEMONIC_SUMS.idle) as idle,
  json_extract(fields, @MNEMONIC_SUMS.exposed) as exposed
from _g2p_sum
where list = 'mnemonics'
order by capture, stall desc, mnemonic
