from gpu2perfetto.cli import main

main()
