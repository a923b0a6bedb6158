from tukang.cli import main

main()
