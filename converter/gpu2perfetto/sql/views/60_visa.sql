-- Intel's kernel statistics. Each compilation is one slice, on a track of its own.
create or replace perfetto table _visa_entry as
select s.id as slice_id, s.arg_set_id
from _g2p_described as t cross join slice as s on s.track_id = t.id
where t.view = @COMPILATIONS;

-- A statistic that a file lacks is NULL.
create or replace perfetto view visa_kernel as
select
  extract_arg(arg_set_id, 'debug.name') as name,
  extract_arg(arg_set_id, 'debug.simd') as simd,
  extract_arg(arg_set_id, 'debug.retry') as retry,
  extract_arg(arg_set_id, 'debug.kept') as kept,
  extract_arg(arg_set_id, 'debug.binaryHash') as binaryHash,
  extract_arg(arg_set_id, 'debug.numGRFUsed') as numGRFUsed,
  extract_arg(arg_set_id, 'debug.numGRFTotal') as numGRFTotal,
  extract_arg(arg_set_id, 'debug.numThreads') as numThreads,
  extract_arg(arg_set_id, 'debug.numAsmCount') as numAsmCount,
  extract_arg(arg_set_id, 'debug.numFlagSpillStore') as numFlagSpillStore,
  extract_arg(arg_set_id, 'debug.numFlagSpillLoad') as numFlagSpillLoad,
  extract_arg(arg_set_id, 'debug.numGRFSpillFill') as numGRFSpillFill,
  extract_arg(arg_set_id, 'debug.GRFSpillSize') as GRFSpillSize,
  extract_arg(arg_set_id, 'debug.numCycles') as numCycles,
  extract_arg(arg_set_id, 'debug.maxGRFPressure') as maxGRFPressure,
  extract_arg(arg_set_id, 'debug.maxGRFPressurePreRA') as maxGRFPressurePreRA,
  extract_arg(arg_set_id, 'debug.BCNum') as BCNum,
  extract_arg(arg_set_id, 'debug.numByteRMWs') as numByteRMWs,
  extract_arg(arg_set_id, 'debug.numRMWs') as numRMWs,
  extract_arg(arg_set_id, 'debug.numALUInst') as numALUInst,
  extract_arg(arg_set_id, 'debug.numALUOnlyDst') as numALUOnlyDst,
  extract_arg(arg_set_id, 'debug.numALUOnlySrc') as numALUOnlySrc,
  extract_arg(arg_set_id, 'debug.accSubDef') as accSubDef,
  extract_arg(arg_set_id, 'debug.accSubUse') as accSubUse,
  extract_arg(arg_set_id, 'debug.accSubCandidateDef') as accSubCandidateDef,
  extract_arg(arg_set_id, 'debug.accSubCandidateUse') as accSubCandidateUse,
  extract_arg(arg_set_id, 'debug.syncInstCount') as syncInstCount,
  extract_arg(arg_set_id, 'debug.tokenReuseCount') as tokenReuseCount,
  extract_arg(arg_set_id, 'debug.singlePipeAtOneDistNum') as singlePipeAtOneDistNum,
  extract_arg(arg_set_id, 'debug.allAtOneDistNum') as allAtOneDistNum,
  extract_arg(arg_set_id, 'debug.AfterWriteTokenDepCount') as AfterWriteTokenDepCount,
  extract_arg(arg_set_id, 'debug.AfterReadTokenDepCount') as AfterReadTokenDepCount,
  extract_arg(arg_set_id, 'debug.RAIterNum') as RAIterNum,
  extract_arg(arg_set_id, 'debug.varNum') as varNum,
  extract_arg(arg_set_id, 'debug.globalVarNum') as globalVarNum,
  extract_arg(arg_set_id, 'debug.maxRP') as maxRP,
  extract_arg(arg_set_id, 'debug.avgNeighbors') as avgNeighbors,
  extract_arg(arg_set_id, 'debug.maxNeighbors') as maxNeighbors,
  extract_arg(arg_set_id, 'debug.normIntfNum') as normIntfNum,
  extract_arg(arg_set_id, 'debug.augIntfNum') as augIntfNum,
  extract_arg(arg_set_id, 'debug.src0') as src0,
  extract_arg(arg_set_id, 'debug.src1') as src1,
  extract_arg(arg_set_id, 'debug.dest') as dest,
  extract_arg(arg_set_id, 'debug.kept_by') as kept_by,
  extract_arg(arg_set_id, 'debug.file') as file,
  slice_id
from _visa_entry;

-- Every key of every file, also those that visa_kernel has no column for.
create or replace perfetto view visa_statistic as
select e.slice_id, extract_arg(e.arg_set_id, 'debug.name') as name, substr(a.key, length('debug.') + 1) as key,
  coalesce(a.int_value, a.real_value, a.string_value) as value
from _visa_entry as e cross join args as a on a.arg_set_id = e.arg_set_id
where a.key glob 'debug.*'
  and a.key not in ('debug.name', 'debug.simd', 'debug.retry', 'debug.kept', 'debug.kept_by', 'debug.file');
