"""Regenerates the Python code of the .proto files in this folder, or with --check says whether it is current."""

import argparse
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

# Generated code needs a protobuf at least as new as its generator, so this is the one for the oldest supported.
GRPCIO_TOOLS = "1.73.1"

PROTOS = Path(__file__).resolve().parent
# Also the files' path in protobuf's descriptor pool, which keeps them apart from a user's own copies.
PACKAGE = "gpu2perfetto/inputs/smartperf/schemas"
TARGET = PROTOS.parent / "converter" / PACKAGE
STUB_HEAD = '# mypy: disable-error-code="type-arg"\n'  # protoc's stubs do not pass strict checking


def code_in(folder: Path) -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*_pb2.py*")}


def generated() -> dict[str, str]:
    sources = [f"{PACKAGE}/{path.name}" for path in sorted(PROTOS.glob("*.proto"))]
    with tempfile.TemporaryDirectory() as scratch:
        flags = [f"-I{PACKAGE}={PROTOS}", f"--python_out={scratch}", f"--pyi_out={scratch}"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, *sources], check=True)
        code = code_in(Path(scratch, PACKAGE))
    return {name: STUB_HEAD + text if name.endswith(".pyi") else text for name, text in code.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if anything would change")
    check = parser.parse_args().check
    if [found.version for found in metadata.distributions(name="grpcio-tools")][:1] != [GRPCIO_TOOLS]:
        sys.exit(f"this needs `pip install grpcio-tools=={GRPCIO_TOOLS}`, best in an environment of its own")
    wanted, present = generated(), code_in(TARGET)
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if check and stale:
        sys.exit(f"out of date: {', '.join(stale)}; run python protos/generate.py")
    for name in stale:
        if name in wanted:
            (TARGET / name).write_text(wanted[name], encoding="utf-8", newline="\n")
        else:
            (TARGET / name).unlink()


if __name__ == "__main__":
    main()
