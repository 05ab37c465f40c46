"""Model to tracks and slices, and those to TracePacket bytes. Nothing here knows a vendor's file format."""
