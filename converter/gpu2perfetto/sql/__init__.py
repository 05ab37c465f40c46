"""The views and the ready-made queries, kept as .sql files."""

from pathlib import Path

_HERE = Path(__file__).parent


def views() -> str:
    """The SQL that defines every view. Files run in the order of their names."""
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted((_HERE / "views").glob("*.sql")))


def queries() -> dict[str, str]:
    """The ready-made queries by name. Each begins with a comment line that says what it answers."""
    return {path.stem: path.read_text(encoding="utf-8") for path in sorted((_HERE / "queries").glob("*.sql"))}
