"""The folders of JSON files that rocprofv3 decodes a trace into."""
