"""GPU load, frequency and memory from the system's own plugins."""

from array import array

import numpy as np
from google.protobuf.message import DecodeError

from gpu2perfetto.inputs.smartperf.plugins import LATEST_NS
from gpu2perfetto.inputs.smartperf.schemas.ftrace_data_pb2 import ClockReading, FtraceEvent, TracePluginResult
from gpu2perfetto.inputs.smartperf.schemas.gpu_data_pb2 import GpuData
from gpu2perfetto.model.smartperf import Gauge

GPU_PLUGIN = "gpu-plugin"
FTRACE_PLUGIN = "ftrace-plugin"
PLUGINS = (GPU_PLUGIN, FTRACE_PLUGIN, "/data/local/tmp/libftrace_plugin.z.so")

GPU_CLOCK = b"gpufreq"
GPU_MEMORY_TAG = FtraceEvent(gpu_mem_total={}).SerializeToString()[:-1]


class Gauges:
    """The GPU's load, frequency and memory, gathered from a capture's messages.

    `snapshot` is the first (boottime, realtime) in the ftrace data, and `damaged` counts what was left out.
    """

    def __init__(self) -> None:
        self.snapshot: tuple[int, int] | None = None
        self.damaged = 0
        self._samples: dict[tuple[tuple[int, ...], str, str, str], array[int]] = {}  # rank, name, unit, plugin

    def add(self, plugin: str, payload: bytes) -> None:
        try:
            if plugin == GPU_PLUGIN:
                self._add_load(GpuData.FromString(payload))
            else:
                self._add_ftrace(payload)
        except DecodeError:
            self.damaged += 1

    def _add_load(self, data: GpuData) -> None:
        for sample in data.gpu_data_array or [data]:
            if sample.boottime:  # 0 after a failed read
                self._sample(((0,), "GPU load", "%", GPU_PLUGIN), sample.boottime * 10**6, sample.gpu_utilisation)

    def _add_ftrace(self, payload: bytes) -> None:
        # Most of a capture is other events, which this spares looking at one by one.
        may_hold_events = GPU_CLOCK in payload or GPU_MEMORY_TAG in payload
        if self.snapshot and not may_hold_events:
            return
        result = TracePluginResult.FromString(payload)
        clocks = {clock.id: clock.time.seconds * 10**9 + clock.time.nanoseconds for clock in result.clock}
        if not self.snapshot and clocks.get(ClockReading.BOOTTIME) and clocks.get(ClockReading.REALTIME):
            self.snapshot = clocks[ClockReading.BOOTTIME], clocks[ClockReading.REALTIME]
        for cpu in result.cpu if may_hold_events else ():
            for event in cpu.event:
                self._add_event(event)

    def _add_event(self, event: FtraceEvent) -> None:
        if event.HasField("gpu_mem_total"):
            memory = event.gpu_mem_total
            name = f"GPU {memory.gpu_id} memory" + (f" of process {memory.pid}" if memory.pid else "")
            self._sample(((2, memory.gpu_id, memory.pid), name, "bytes", FTRACE_PLUGIN), event.timestamp, memory.size)
        elif event.HasField("clock_set_rate") and event.clock_set_rate.name == GPU_CLOCK:
            self._sample(((1,), "GPU frequency", "Hz", FTRACE_PLUGIN), event.timestamp, event.clock_set_rate.state)

    def _sample(self, gauge: tuple[tuple[int, ...], str, str, str], ts: int, value: int) -> None:
        if ts < LATEST_NS and value < 2**63:
            self._samples.setdefault(gauge, array("q")).extend((ts, value))
        else:
            self.damaged += 1

    def gauges(self) -> list[Gauge]:
        result = []
        for (_, name, unit, plugin), pairs in sorted(self._samples.items()):
            ts, value = np.array(pairs).reshape(-1, 2).T
            order = np.argsort(ts, kind="stable")
            result.append(Gauge(name, unit, plugin, ts[order], value[order]))
        return result
