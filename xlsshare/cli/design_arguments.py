"""The arguments that name a design: its files, and `-f LIST` or `-F LIST` in order among them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from xlsshare.support.files import FileList

_LIST_HELP = {
    "-F": "A file list of any name, in place of a file. Its paths start at its own folder.",
    "-f": "The same, but its paths are tried in the current folder first.",
}


class _ListArgument(str):
    """Stands for `-f LIST` or `-F LIST` while click parses the command line."""

    __slots__ = ("file_list",)
    file_list: FileList


class _DesignPath(click.Path):
    """Converts an argument to a path, or to the file list that it stands for."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if isinstance(value, _ListArgument):
            return value.file_list
        return super().convert(value, param, ctx)


DESIGN_PATH = _DesignPath(path_type=Path, readable=False)


class DesignCommand(click.Command):
    """A command whose arguments are of the type `DESIGN_PATH`.

    The order of compilation matters, and click keeps no order between options and arguments. So
    each `-f LIST` is made an argument before click sees it.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.params[1:1] = [
            click.Option([flag], metavar="LIST", help=text, expose_value=False, callback=_refuse)
            for flag, text in _LIST_HELP.items()
        ]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(self._with_lists_as_arguments(iter(args))))

    def _with_lists_as_arguments(self, words: Iterator[str]) -> Iterator[str]:
        """Yield the words of a command line, with each `-f LIST` or `-F LIST` as one argument."""
        options = (each for each in self.params if isinstance(each, click.Option))
        with_a_value = {name for option in options if not option.is_flag for name in option.opts}
        for word in words:
            flag = word[:2]
            if flag in _LIST_HELP and (name := word[2:] or next(words, None)) is not None:
                argument = _ListArgument("list")
                argument.file_list = FileList(Path(name), from_current_folder=flag == "-f")
                yield argument
                continue
            yield word
            if word == "--":
                yield from words
            elif word in with_a_value and (value := next(words, None)) is not None:
                yield value


def _refuse(_: click.Context, option: click.Parameter, value: str | None) -> None:
    """Refuse a list that reached click as an option, as in `-vf LIST`, since its place is lost."""
    if value is not None:
        raise click.UsageError(f"write {option.opts[0]} {value} apart from other options")
