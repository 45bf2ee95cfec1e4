"""`sitekin app`."""

import click


@click.command("app")
@click.option("--atlas", metavar="DIR", help="The atlas to open: a folder or a name.")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: 8501, or the next free one]")
@click.option("--address", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
def command(atlas: str | None, port: int | None, address: str, no_browser: bool) -> None:
    """Open the dashboard."""
    from sitekin.ui.server import serve

    serve(atlas, address=address, port=port, open_browser=not no_browser)
