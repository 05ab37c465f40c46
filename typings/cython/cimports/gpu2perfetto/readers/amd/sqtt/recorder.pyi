from gpu2perfetto.readers.amd.sqtt.recorder import Recorder as Recorder
from gpu2perfetto.readers.amd.sqtt.recorder import Wave as Wave
