"""`python -m sitekin`."""

from sitekin.cli import main

main()
