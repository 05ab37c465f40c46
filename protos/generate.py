"""Regenerates the Python code of the .proto files below this folder, or with --check says whether it is current."""

import argparse
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

# Generated code needs a protobuf at least as new as its generator, so this is the one for the oldest supported.
GRPCIO_TOOLS = "1.73.1"

PROTOS = Path(__file__).resolve().parent
SOURCE_ROOT = PROTOS.parent / "converter"
# For each folder. It is also the files' path in protobuf's descriptor pool, which keeps them apart from a user's own.
PACKAGES = {"smartperf": "gpu2perfetto/inputs/smartperf/schemas", "perfetto": "gpu2perfetto/perfetto"}
WITH_STUBS = ("smartperf",)  # Perfetto's messages are built from dicts, which no stub can check
STUB_HEAD = '# mypy: disable-error-code="type-arg"\n'  # protoc's stubs do not pass strict checking


def code_in(root: Path) -> dict[Path, str]:
    return {path.relative_to(root): path.read_text(encoding="utf-8") for path in root.rglob("*_pb2.py*")}


def generated() -> dict[Path, str]:
    with tempfile.TemporaryDirectory() as scratch:
        for folder, package in PACKAGES.items():
            sources = [f"{package}/{path.name}" for path in sorted((PROTOS / folder).glob("*.proto"))]
            flags = [f"-I{package}={PROTOS / folder}", f"--python_out={scratch}"]
            flags += [f"--pyi_out={scratch}"] if folder in WITH_STUBS else []
            subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags, *sources], check=True)
        code = code_in(Path(scratch))
    return {path: STUB_HEAD + text if path.suffix == ".pyi" else text for path, text in code.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing; fail if anything would change")
    check = parser.parse_args().check
    if [found.version for found in metadata.distributions(name="grpcio-tools")][:1] != [GRPCIO_TOOLS]:
        sys.exit(f"this needs `pip install grpcio-tools=={GRPCIO_TOOLS}`, best in an environment of its own")
    wanted, present = generated(), code_in(SOURCE_ROOT)
    stale = sorted(path for path in wanted | present if wanted.get(path) != present.get(path))
    if check and stale:
        sys.exit(f"out of date: {', '.join(path.name for path in stale)}; run python protos/generate.py")
    for path in stale:
        if path in wanted:
            (SOURCE_ROOT / path).write_text(wanted[path], encoding="utf-8", newline="\n")
        else:
            (SOURCE_ROOT / path).unlink()


if __name__ == "__main__":
    main()
