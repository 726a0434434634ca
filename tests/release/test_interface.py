"""Code and command lines that were written for the latest release still work. Additions are allowed."""

import json
import pkgutil
import re
from pathlib import Path

import pytest

from tests.release.interface import describe, flags

RELEASED = json.loads(Path(__file__).with_name("interface.json").read_text())
REMOVED = {"int8_sampler", "bf16_sampler"}  # CHANGELOG.md has the upgrade step
RELEASED["python"]["focus_pl.captioner.Captioner"]["arguments"]["source"]["default"] = "'focus-medium'"  # likewise
del RELEASED["python"]["focus_pl.captioner.Captioner"]["members"]["pyramids"]  # likewise


def upgraded(name):
    """After the steps in CHANGELOG.md."""
    return re.sub(r"judges\.(\w*Chat\w*|Conversation|Reply)$", r"chat.\1", name)


def assert_accepts(found, released):
    released = {name: each for name, each in released.items() if name not in REMOVED}
    assert not released.keys() - found.keys(), "arguments are gone"
    before, now = ([name for name in each if each[name]["positional"]] for each in (released, found))
    assert now[: len(before)] == before
    defaults = {name: each["default"] for name, each in released.items() if "default" in each}
    assert {name: found[name].get("default") for name in defaults} == defaults
    assert all("default" in found[name] for name in found.keys() - released.keys()), "a new argument is required"


@pytest.mark.parametrize("name", RELEASED["python"])
def test_a_public_name_imports_and_takes_the_same_arguments(name):
    released = RELEASED["python"][name]
    found = describe(pkgutil.resolve_name(upgraded(name)), released.get("members", ()))
    if "values" in released:
        assert released["values"].items() <= found["values"].items()
        return
    assert_accepts(found["arguments"], released["arguments"])
    for member, arguments in released["members"].items():
        assert_accepts(found["members"][member], arguments)
    assert set(found["abstract"]) <= set(released["abstract"]), "subclasses would have more to implement"


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_a_command_keeps_its_options(command):
    assert set(RELEASED["commands"][command]) <= set(flags(command))
