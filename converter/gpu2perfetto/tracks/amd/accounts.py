"""What a trace says of a capture as a whole, in the forms in which it is drawn and stored."""

from dataclasses import dataclass

from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.profile_encoding import EncodedRecord
from gpu2perfetto.tracks.amd.totals import Totals, totals_of
from gpu2perfetto.tracks.stored_profiles import record_of


@dataclass(eq=False)
class Account:
    """A capture's profile and source text, with the stored record and the totals that are made of them."""

    profile: Profile
    sources: SourceTexts
    record: EncodedRecord
    totals: Totals

    @classmethod
    def of(cls, capture: Capture, profile: Profile, sources: SourceTexts) -> "Account":
        return cls(profile, sources, record_of(capture, profile, sources), totals_of(profile))
