"""Correlation ids, chosen for their colours.

No field of a trace sets a colour. The UI hashes `tp:#<correlation id>` to a hue and a lightness in HSLuv, so these are
ids below 128 (one byte) that give the wanted ones, as noted.
"""

RED = 63  # hue 0, lightness 56
DARK_RED = 21  # 18, 42
ORANGE = 12  # 48, 72
BROWN = 14  # 42, 46
MUSTARD = 110  # 60, 68
OLIVE = 99  # 105, 52
LIGHT_GREEN = 82  # 141, 72
GREEN = 84  # 147, 56
DARK_GREEN = 53  # 153, 44
TEAL = 28  # 189, 64
DARK_TEAL = 26  # 203, 48
PALE_BLUE = 11  # 225, 76
BLUE = 113  # 238, 56
DARK_BLUE = 111  # 240, 40
LAVENDER = 3  # 284, 76
PURPLE = 98  # 286, 46
PINK = 41  # 320, 72
