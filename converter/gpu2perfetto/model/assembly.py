"""Takes the text of an instruction apart. No other module does.

The text is LLVM's: a mnemonic, operands with commas between them, and then modifiers, as in
`buffer_load_dword v1, v2, s[0:3], 0 offen offset:16`.
"""

import re
from functools import cached_property
from typing import NamedTuple

_TOKEN = re.compile(r"((?:[^\s,\[(]+|\[[^\]]*\]?|\([^)]*\)?)+)\s*(,?)")
_COMMENT = re.compile(r"/\*.*?\*/|//.*|;.*")
_REGISTER = re.compile(r"\b(v|s|a|acc|ttmp)(?:(\d{1,4})\b|\[(\d{1,4})(?::(\d{1,4}))?\])")
_MODIFIER = re.compile(r"([^:(]*)[:(]?(.*)", re.DOTALL)
_NUMBER = re.compile(r"-?(?:0x[0-9a-fA-F]{1,16}|0|[1-9][0-9]{0,18})")
_DUAL = " :: "


class RegisterRange(NamedTuple):
    """Consecutive registers of one file: `v` for VGPRs, `a` for accumulation registers, `s` for SGPRs, or `ttmp`."""

    file: str
    first: int
    last: int


class Statement:
    """One instruction's text. It is taken apart only as far as it is asked.

    Of a dual instruction (VOPD), `mnemonic` and `operands` are those of the first half, and `halves` has both.
    """

    def __init__(self, text: str) -> None:
        self.text, self.mnemonic = text, mnemonic_of(text)

    @property
    def halves(self) -> tuple["Statement", ...]:
        return tuple(map(Statement, self.text.split(_DUAL))) if _DUAL in self.text else (self,)

    @property
    def operands(self) -> list[str]:
        return self._parts[0]

    @property
    def modifiers(self) -> dict[str, str]:
        """The value of each modifier: "16" for `offset:16`, "0" for `vmcnt(0)`, and "" for `glc`."""
        return self._parts[1]

    @cached_property
    def _parts(self) -> tuple[list[str], dict[str, str]]:
        text = self.text[len(self.mnemonic) :].partition(_DUAL)[0]
        operands, modifiers = [], {}
        operand_follows = True
        for token, comma in _TOKEN.findall(_COMMENT.sub("", text) if "/" in text or ";" in text else text):
            is_counter = token[-1] == ")" and self.mnemonic.startswith(("s_wait", "s_delay"))
            if (operand_follows and not is_counter) or _REGISTER.match(token):
                operands.append(token)
            elif modifier := _MODIFIER.match(token):
                modifiers[modifier[1]] = modifier[2].removesuffix(")")
            operand_follows = bool(comma)
        return operands, modifiers

    @property
    def registers(self) -> list[RegisterRange]:
        """All the registers that the instruction names, in both halves."""
        return registers_in(self.text[len(self.mnemonic) :])

    @property
    def branch_offset(self) -> int | None:
        """A branch's distance in words from the next instruction. None if it names a label, or is no branch."""
        is_direct = self.is_branch and not self.mnemonic.endswith(("_fork", "_join"))
        offset = number_of(self.operands[0]) if is_direct and self.operands else None
        return None if offset is None else (offset + 2**15) % 2**16 - 2**15  # LLVM prints it unsigned

    @property
    def is_branch(self) -> bool:
        return self.mnemonic.startswith(("s_branch", "s_cbranch"))


def mnemonic_of(text: str) -> str:
    return text.split(None, 1)[0] if text.strip() else ""


def registers_in(operand: str) -> list[RegisterRange]:
    """Find the registers of an operand such as `v[0:3]`, `-|v1|` or `v2.h`. A list of addresses has several."""
    return [
        RegisterRange("a" if file == "acc" else file, int(single or first), int(single or last or first))
        for file, single, first, last in _REGISTER.findall(operand)
    ]


def number_of(operand: str) -> int | None:
    """Read an operand or a modifier's value as a whole number, if it is one."""
    return int(operand, 0) if _NUMBER.fullmatch(operand) else None
