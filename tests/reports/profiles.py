"""Makes the profile of one capture, in this process."""

import gpu2perfetto


def profile_of_capture(path, **options):
    (profile,) = gpu2perfetto.report(path, jobs=1, **options).captures
    return profile
