from gpu2perfetto.inputs.amd.sqtt.recorder import Recorder as Recorder
from gpu2perfetto.inputs.amd.sqtt.recorder import Wave as Wave

def enter(wave: Wave, state: int, time: int) -> int: ...
