from ememe.cli.main import main

main()
