"""The words with which a graphics driver describes its commands, and the names of the numbers in them."""

from enum import IntEnum

from gpu2perfetto.inputs.amd.sqtt.layout import bit_fields
from gpu2perfetto.inputs.rgp.contents import Api


class MarkerType(IntEnum):
    """The lowest bits of a marker's first word. The other values have no public layout."""

    EVENT = 0
    BUFFER_START = 1
    BUFFER_END = 2
    BARRIER_START = 3
    BARRIER_END = 4
    LABEL = 5
    CALL = 6
    PRESENT = 8
    TRANSITION = 9
    BIND = 12


class LabelAction(IntEnum):
    """What a named marker does. Only CLOSE has no text."""

    POINT = 0
    CLOSE = 1
    OPEN = 2
    NAME_OBJECT = 3


_TYPE = (3, 0)
ANY_MARKER = bit_fields(32, type=_TYPE)
FIRST_WORDS = {
    MarkerType.EVENT: bit_fields(32, type=_TYPE, event=(29, 7), rays=30, has_size=31),
    MarkerType.BUFFER_START: bit_fields(32, type=_TYPE, buffer=(26, 7), queue_family=(31, 27)),
    MarkerType.BUFFER_END: bit_fields(32, type=_TYPE, buffer=(26, 7)),
    MarkerType.BARRIER_START: bit_fields(32, type=_TYPE, buffer=(26, 7)),
    MarkerType.BARRIER_END: bit_fields(
        32, type=_TYPE, buffer=(26, 7), pipeline=27, vertex_waves=28, pixel_waves=29, compute_waves=30, prefetcher=31
    ),
    MarkerType.LABEL: bit_fields(32, type=_TYPE, action=(19, 12)),
    MarkerType.CALL: bit_fields(32, type=_TYPE, call=(26, 7), end=27),
    MarkerType.PRESENT: bit_fields(32, type=_TYPE, image=(10, 7)),
    MarkerType.TRANSITION: bit_fields(32, type=_TYPE, actions=(14, 7)),
    MarkerType.BIND: bit_fields(32, type=_TYPE, compute=7),
}
EVENT_BUFFER = bit_fields(32, buffer=(19, 0))
BARRIER_REASON = bit_fields(32, reason=(30, 0), by_driver=31)
# AMD's Vulkan driver may have a timestamp written when some waves are done. It need not wait for that in this barrier.
BARRIER_ACTIONS = bit_fields(
    32, copies=0, invalidate_vector=1, invalidate_instruction=2, invalidate_scalar=3, flush_L2=4, invalidate_L2=5,
    flush_colour=6, invalidate_colour=7, flush_depth=8, invalidate_depth=9, transitions=(25, 10), invalidate_L1=26,
    waits_for_timestamp=27, timestamp_pipeline=28, timestamp_pixel_waves=29, timestamp_compute_waves=30,
)  # fmt: skip

# The number of words. An event with a size has SIZE_WORDS more, and a label with text has its length and the text.
WORDS = {
    MarkerType.EVENT: 3,
    MarkerType.BUFFER_START: 4,
    MarkerType.BUFFER_END: 3,
    MarkerType.BARRIER_START: 2,
    MarkerType.BARRIER_END: 2,
    MarkerType.LABEL: 1,
    MarkerType.CALL: 1,
    MarkerType.PRESENT: 1,
    MarkerType.TRANSITION: 2,
    MarkerType.BIND: 3,
}
SIZE_WORDS = 3
WORD_BYTES = 4

BARRIER_REASONS = {1: "pipeline barrier", 2: "render pass", 3: "wait for events"}  # of Vulkan
BARRIER_WAITS = {
    "pipeline": "the whole pipeline",
    "vertex_waves": "vertex waves",
    "pixel_waves": "pixel waves",
    "compute_waves": "compute waves",
    "prefetcher": "the command prefetcher",
    "copies": "copies",
}


def _numbered(first: int, names: str) -> dict[int, str]:
    return dict(enumerate(names.split(", "), first))


_DRAWS = "draw, indexed draw, indirect draw, indexed indirect draw, counted draw, counted indexed draw"
_COUNTED_DRAWS = "counted draw, counted indexed draw"
_VULKAN_EVENTS = {
    **_numbered(0, _DRAWS),
    **_numbered(6, "dispatch, indirect dispatch, copy buffer, copy image, blit, copy buffer to image"),
    **_numbered(12, "copy image to buffer, update buffer, fill buffer, clear colour, clear depth, clear attachments"),
    **_numbered(18, "resolve, wait for events, barrier, reset queries, copy query results"),
    **_numbered(23, "clear colour of a render pass, clear depth of a render pass, resolve a render pass, driver work"),
    **_numbered(27, _COUNTED_DRAWS),
    **dict.fromkeys((30, 31), "trace rays"),
    **dict.fromkeys((32, 33), "build acceleration structure"),
    **dict.fromkeys((34, 35, 36), "copy acceleration structure"),
    **dict.fromkeys((41, 42, 43), "mesh draw"),
    **_numbered(44, f"{_COUNTED_DRAWS}, overlay"),
    0x7FFF: "driver work",
}
_COMPUTE_API_EVENTS = {
    **_numbered(0, "kernel, scheduler, copy buffer, copy image to buffer, copy buffer to image, fill buffer"),
    **_numbered(6, "copy image, fill image, barrier"),
    26: "driver work",
}
EVENT_NAMES = {Api.VULKAN: _VULKAN_EVENTS, Api.OPENCL: _COMPUTE_API_EVENTS, Api.HIP: _COMPUTE_API_EVENTS}
# The events that run the application's own compute shaders.
APPLICATION_EVENTS = ("dispatch", "indirect dispatch", "trace rays", "kernel")
NEVER_DRAWS = frozenset(
    (*APPLICATION_EVENTS, "scheduler", "copy buffer", "update buffer", "fill buffer", "wait for events", "barrier",
     "reset queries", "copy query results", "build acceleration structure", "copy acceleration structure")
)  # fmt: skip
UNKNOWN_EVENT = "event type"  # and its number

_VULKAN_CALLS = {
    **_numbered(0, "BindPipeline, BindDescriptorSets, BindIndexBuffer, BindVertexBuffers, Draw, DrawIndexed"),
    **_numbered(6, "DrawIndirect, DrawIndexedIndirect, DrawIndirectCount, DrawIndexedIndirectCount, Dispatch"),
    **_numbered(11, "DispatchIndirect, CopyBuffer, CopyImage, BlitImage, CopyBufferToImage, CopyImageToBuffer"),
    **_numbered(17, "UpdateBuffer, FillBuffer, ClearColorImage, ClearDepthStencilImage, ClearAttachments"),
    **_numbered(22, "ResolveImage, WaitEvents, PipelineBarrier, BeginQuery, EndQuery, ResetQueryPool, WriteTimestamp"),
    **_numbered(29, "CopyQueryPoolResults, PushConstants, BeginRenderPass, NextSubpass, EndRenderPass"),
    **_numbered(34, "ExecuteCommands, SetViewport, SetScissor, SetLineWidth, SetDepthBias, SetBlendConstants"),
    **_numbered(40, "SetDepthBounds, SetStencilCompareMask, SetStencilWriteMask, SetStencilReference"),
    **_numbered(44, "DrawIndirectCount, DrawIndexedIndirectCount"),
    **_numbered(47, "DrawMeshTasks, DrawMeshTasksIndirectCount, DrawMeshTasksIndirect"),
    **_numbered(50, "DrawIndirectCount, DrawIndexedIndirectCount"),
}
CALL_NAMES = {Api.VULKAN: {number: f"vkCmd{name}" for number, name in _VULKAN_CALLS.items()}}
