from chartproof.cli import main

main(prog_name="chartproof")
