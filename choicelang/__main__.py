from choicelang.cli import main

main()
