from cvtrack.cli.app import main

main()
