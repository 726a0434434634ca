"""Describes the public Python names and the command line, in a form that can be stored and compared."""

import contextlib
import enum
import inspect
import io
import re

from focus_pl.cli import main


def arguments(target):
    """Each argument's kind and default. A class includes those that it passes on to its base classes."""
    functions = [target]
    if inspect.isclass(target):
        own = [each for each in target.__mro__ if each.__module__.startswith("focus_pl.")]
        functions = [each.__init__ for each in own if "__init__" in vars(each)]
    found = {}
    for depth, function in enumerate(functions):
        parameters = inspect.signature(function).parameters.values()
        for parameter in parameters:
            if parameter.name != "self" and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                is_positional = depth == 0 and parameter.kind is not parameter.KEYWORD_ONLY
                found.setdefault(parameter.name, {"positional": is_positional} | _default(parameter))
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found


def _default(parameter):
    if parameter.default is parameter.empty:
        return {}
    is_plain = isinstance(parameter.default, str | int | float | tuple | None)
    return {"default": repr(parameter.default) if is_plain else "an object"}


def describe(target, members=()):
    """Its arguments, those of the named members, and what a subclass must implement."""
    if inspect.isclass(target) and issubclass(target, enum.Enum):
        return {"values": {member.name: member.value for member in target}}
    found = {name: getattr(target, name) for name in members}
    return {
        "arguments": arguments(target),
        "members": {name: arguments(each) if inspect.isfunction(each) else {} for name, each in found.items()},
        "abstract": sorted(getattr(target, "__abstractmethods__", ())),
    }


def flags(command):
    """The options that `COMMAND --help` lists, without those of Lightning's Trainer."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
    lines = re.findall(r"^  (?:ARG: +)?(-\S.*?)(?:  |$)", printed.getvalue(), re.MULTILINE)
    found = {flag for line in lines for flag in re.findall(r"(?:^|, )(--?[\w.]+)", line)}
    return sorted(flag for flag in found if not flag.startswith("--trainer."))
