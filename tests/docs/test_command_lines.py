"""The commands and options that the manual names are the real ones."""

import re
import shlex

import pytest
from typer.main import get_command

from handful.cli.main import app

PROGRAM = get_command(app)
COMMAND_LINE = re.compile(r"(?:^|&& )(?:\$ |\.venv[/\\]\w+[/\\])?handful +(.*?)(?= &&|$)", re.MULTILINE)
OPTION = re.compile(r"(?<![\w-])--?[a-z][\w-]*")


def spellings(parameter):
    return {name for name in (*parameter.opts, *parameter.secondary_opts) if name.startswith("-")}


def options_of(*commands):
    return {"--help"}.union(*(spellings(each) for command in commands for each in command.params))


def command_lines(page):
    for block in page.blocks:
        if block.info != "python":
            yield from COMMAND_LINE.findall(block.content.replace("\\\n", " "))


def test_command_lines_parse(page):
    for line in command_lines(page):
        name, *arguments = shlex.split(line, comments=True)
        assert name in PROGRAM.commands, line
        PROGRAM.commands[name].make_context(f"handful {line}", arguments).close()


def test_command_lines_are_found_in_every_form(open_page):
    assert list(command_lines(open_page("README.md"))).count("demo") == 2  # on Unix and on Windows
    assert "demo digits" in command_lines(open_page("docs/tutorial.md"))
    assert any("--unlabelled" in line for line in command_lines(open_page("docs/autoencoders.md")))


def test_commands_and_options_in_the_text_exist(page):
    """These are fragments, which may lack required arguments."""
    for span in page.spans:
        if span.startswith("handful "):
            name = span.split()[1]
            commands = [PROGRAM if name.startswith("-") else PROGRAM.commands[name]]
        elif OPTION.match(span):
            commands = [PROGRAM, *PROGRAM.commands.values()]
        else:
            continue
        assert set(OPTION.findall(span)) <= options_of(*commands), span


@pytest.mark.parametrize("name", PROGRAM.commands)
def test_every_option_is_in_the_manual(name, open_page):
    overview = open_page("docs/commands.md")
    own_page = overview.path.with_name(f"{name}.md")
    spans = overview.spans + (open_page(own_page).spans if own_page.exists() else [])
    named = set(OPTION.findall(" ".join(spans)))
    assert any(span.startswith(f"handful {name} ") for span in overview.spans)
    options = filter(None, map(spellings, PROGRAM.commands[name].params))
    assert [option for option in options if not option & named] == []
