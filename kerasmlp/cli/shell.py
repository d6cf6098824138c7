"""What every command shares: argument errors, exit statuses, and printing results."""

import argparse
import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from kerasmlp import startup
from kerasmlp.errors import InputError, RunError, suggest
from kerasmlp.progress import printable, say

if TYPE_CHECKING:
    from kerasmlp.report.document import Table

DONE, FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **options)
        self.commands: Sequence[str] = ()

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")

    def add_json(self) -> None:
        self.add_argument("--json", action="store_true", help="print one JSON value")


def run(parser: Parser, argv: Sequence[str] | None = None) -> int:
    """Run the command that the parser names, and turn errors into one message and a status."""
    try:
        arguments = _parse(parser, sys.argv[1:] if argv is None else argv)
        status: int = arguments.command(arguments)
        sys.stdout.flush()
        return status
    except InputError as error:
        say(f"error: {error}")
        return BAD_INPUT
    except RunError as error:
        say(f"error: {error}")
        return FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # such as `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE
    except OSError as error:
        say(f"error: {error.filename or 'A file'} cannot be used: {error.strerror or error}.")
        return BAD_INPUT
    except MemoryError:
        say("error: The memory ran out. Use less data or a smaller network.")
        return BAD_INPUT


def _parse(parser: Parser, argv: Sequence[str]) -> argparse.Namespace:
    if parser.commands and argv and argv[0] not in parser.commands and argv[0][:1] != "-":
        raise InputError(f"'{argv[0]}' is no command. {suggest(argv[0], parser.commands)}")
    arguments, unknown = parser.parse_known_args(argv)
    if not unknown:
        return arguments
    if unknown[0].endswith((".yaml", ".yml")) and "config" in arguments:
        hint = f"Write --config {unknown[0]}."
    else:
        flags = [f"--{name.replace('_', '-')}" for name in vars(arguments) if name != "command"]
        hint = suggest(unknown[0], flags, otherwise="See --help.")
    raise InputError(f"unknown argument '{unknown[0]}'. {hint}")


def run_and_exit(parser: Parser) -> NoReturn:
    startup.own_the_process()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # the libraries' own, which a user can do nothing about
    status = run(parser)
    # Spares the interpreter a last search for garbage among TensorFlow's million objects.
    gc.freeze()
    sys.exit(status)


def show(text: str) -> None:
    print(printable(text))


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def show_table(table: "Table") -> None:
    lines = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if table.caption:
        show(table.caption)
    for line in lines:
        cells = [
            cell.ljust(width) if index < table.names else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        ]
        show("  ".join(cells).rstrip())
