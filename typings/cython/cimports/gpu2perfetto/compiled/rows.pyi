from gpu2perfetto.compiled.rows import Rows as Rows
