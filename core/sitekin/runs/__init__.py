"""Long jobs: each is a process of the command line, with a folder of its own."""
