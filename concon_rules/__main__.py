from concon_rules.cli import main

main()
