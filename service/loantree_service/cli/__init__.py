"""The `loantree` command. Each command parses its arguments, calls one use case, and shows.

A module is imported only when one of its commands runs, so `serve` never loads the trainer and
`train` never loads the web stack.
"""

import atexit
import gc
import importlib
from typing import Any

import click

# Each command's module, and its line in `--help`, which would be slow if it imported them all.
COMMANDS = {
    "amend": ("actions", "Supply or correct a value, or take up a counteroffer, and decide again."),
    "audit": ("admin", "Check that the record is as it was written."),
    "backup": (
        "admin",
        "Copy the whole store to a new FILE while the service runs, and check the copy.",
    ),
    "book": ("loans", "Record that an approved loan was made."),
    "build": ("train", "Make a model from a policy's rules, with no data."),
    "console": ("admin", "Print a link that signs in to the console, once."),
    "decide": ("apply", "Decide one applicant. Nothing is recorded. `INPUT=` is a blank."),
    "export": ("apply", "Write the model as SQL, PMML, a picture or an outline."),
    "init": ("train", "Draft a commented policy from FILE."),
    "keys": ("admin", "Create, list and revoke API keys."),
    "letters": ("letters", "Issue every notice that is owed, or those for the rows of FILE."),
    "models": ("versions", "List, compare, promote and roll back model versions."),
    "outcomes": ("loans", "Take in bookings and outcomes, and give them back as training rows."),
    "records": ("casework", "Search, export, hold and purge recorded decisions."),
    "report": ("apply", "Write a validation report on FILE, which needs outcomes."),
    "restore": ("admin", "Fill an empty store from a backup FILE, and print its chain head."),
    "retrain": (
        "train",
        "Train, register the new version, and make it live. This is `make train`.",
    ),
    "review": ("actions", "Approve, decline, offer less or ask for information."),
    "rules": ("apply", "Print the tree as rule text, one line for each knock-out and leaf."),
    "score": ("apply", "Decide every row of FILE, with reasons."),
    "serve": ("serve", "Serve the live models over HTTP."),
    "train": ("train", "Grow a tree on FILE and save it as JSON."),
    "welcome": ("admin", "Prepare a first run, as `make run` does before it serves."),
    "withdraw": ("actions", "Record that the applicant expressly withdrew."),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.{COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, purpose) for name, (_, purpose) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        # Imports and batches make many objects and hardly a cycle. None needs collecting at exit.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        from loantree import LoantreeError  # `--help` needs nothing of the library
        from loantree_service.cli.remedies import with_remedy

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except LoantreeError as error:
            raise click.ClickException(error.worded(with_remedy)) from error
        except OSError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="loantree")
def main() -> None:
    """Explainable loan decisions from one decision tree."""
