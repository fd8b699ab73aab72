from flawlens.cli import run

run()
