from biasdiff.cli import main

main()
