"""The versions that every trace states."""

VERSION = "0.3.0"

# Raised when the views can no longer read a trace the way they read the one before.
# See docs/contributing/trace-format.md.
FORMAT_VERSION = 3
