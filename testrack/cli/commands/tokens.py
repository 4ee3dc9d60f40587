"""`testrack token`. It opens the database itself, since the first token cannot come from the API."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from testrack.cli.options import AsJson, Config, say
from testrack.core.home import home
from testrack.messages.tokens import TokenRole

if TYPE_CHECKING:
    from testrack.server.store.database import Transaction

app = Typer(help="Manage a farm's tokens, on the server's host.", no_args_is_help=True)
_Name = Annotated[str, Argument(metavar="NAME", help="Who or what holds it.")]


@app.command()
def create(
    name: _Name, role: Annotated[TokenRole, Option(case_sensitive=False)], config: Config = None
) -> None:
    """Make a token, and print it."""
    from testrack.server.store import tokens

    with _record(config) as db:
        secret = tokens.create(db, name, role)
    print(secret)
    say(f"It is for the server that uses {db.store.address}, and cannot be shown again.")
    say("Give it to its holder as TESTRACK_TOKEN.")


@app.command("list")
def list_tokens(config: Config = None, as_json: AsJson = False) -> None:
    """Show each token's name, role and age."""
    from testrack.server.store import tokens

    with _record(config) as db:
        found = tokens.listed(db)
    if as_json:
        print(json.dumps([token.model_dump(mode="json") for token in found], indent=2))
        return
    for token in found:
        print(f"{datetime.fromtimestamp(token.created_at):%Y-%m-%d}  {token.role:7} {token.name}")


@app.command()
def revoke(name: _Name, config: Config = None) -> None:
    """End a token at once."""
    from testrack.server.store import tokens

    with _record(config) as db:
        tokens.revoke(db, name)


@contextmanager
def _record(config: Path | None) -> Iterator["Transaction"]:
    from testrack.cli.settings import load_settings
    from testrack.farm.server import open_store

    with closing(open_store(load_settings(config), home())) as store, store.write() as db:
        yield db
