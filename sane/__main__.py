from sane.cli import main

main()
