from rankdrift.cli.main import main

main()
