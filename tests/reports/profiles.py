"""Makes the profile of one capture, in this process."""

from gpu2perfetto.pipeline.reports import profiles
from gpu2perfetto.pipeline.request import Request


def profile_of_capture(path, **options):
    with Request.of([path], {"jobs": 1, **options}).opened() as opened:
        (profile,) = profiles(opened)[0]
    return profile
