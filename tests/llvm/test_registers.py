"""The vector registers that each instruction reads and writes, against the operands of LLVM's machine code."""

import re
import subprocess
from pathlib import Path

import pytest

from gpu2perfetto.model.assembly import Statement
from gpu2perfetto.model.registers import VECTOR_REGISTERS, register_uses

NO_CODE = re.compile(r"\b(BUNDLE|KILL|IMPLICIT_DEF|CFI_INSTRUCTION|SI_\w+)\b")


def compiled(name, chip):
    """The instructions as text, and as LLVM's last pass over them has them."""
    target = "--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib", "-cl-std=CL2.0", "-O2", "-S", "-o", "-"
    command = "clang-22", *target, "-mllvm", "-print-after=branch-relaxation", Path(__file__).with_name(name)
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    texts = re.findall(r"^\t([a-z][^;\n]*)", done.stdout, re.MULTILINE)
    machine = [
        re.split(" :: |implicit", line)[0] for line in done.stderr.splitlines() if re.match(r" +(?!liveins)\S", line)
    ]
    return texts, [line for line in machine if re.search(r"\$[va]gpr", line) and not NO_CODE.search(line)]


def registers(operands):
    return sum({1 << int(number) + 256 * (file == "a") for file, number in re.findall(r"([va])gpr(\d+)", operands)})


def use_in_llvm(line):
    """Implicit operands only keep LLVM's own account of tuples. To write half a register is to keep the other half."""
    results, _, sources = line.rpartition(" = ")
    return registers(sources) | registers(" ".join(re.findall(r"\w+_(?:lo|hi)16", results))), registers(results)


@pytest.mark.parametrize("chip", ["gfx942", "gfx950", "gfx1100", "gfx1201"])
@pytest.mark.parametrize("name", ["kernels.cl", "registers.cl"])
def test_the_registers_equal_llvms(name, chip):
    texts, machine = compiled(name, chip)
    own = [
        (text, (first.reads | last.reads) & VECTOR_REGISTERS, (first.writes | last.writes) & VECTOR_REGISTERS)
        for text, halves in zip(texts, register_uses(map(Statement, texts)), strict=True)
        for first, last in [(halves[0], halves[-1])]
    ]
    own = [row for row in own if row[1] or row[2]]
    assert len(own) == len(machine) > 80
    different = [
        (text, line)
        for (text, reads, writes), line in zip(own, machine, strict=True)
        # LLVM also lists the old value of a result that is written in every lane, and marks it as undefined.
        if (reads, writes) not in (use_in_llvm(line), use_in_llvm(re.sub(r"undef \S+\(tied-def 0\)", "", line)))
    ]
    assert different == []
