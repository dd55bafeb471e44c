from leafprobe.cli import main

main(prog_name="leafprobe")
