from xlsshare.cli import main

main()
