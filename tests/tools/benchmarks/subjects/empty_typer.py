"""The least that a Typer program takes."""

import typer

app = typer.Typer()


@app.command()
def nothing():
    pass


app()
