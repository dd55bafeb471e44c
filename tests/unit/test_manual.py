"""The manual's links lead somewhere, and its reference says what the code does."""

import dataclasses
import inspect
import re
import tomllib
from pathlib import Path

import click
import pytest

import leafprobe
from leafprobe.cli import main

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
COMMANDS = ROOT / "docs/cli.md"
CONFIGURATION = ROOT / "docs/configuration.md"
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *DOCS, *sorted(ROOT.glob("examples/*/*.md"))]
CODE_BLOCK = r"(?ms)^ *```.*?^ *```"

SHARED = "What they share"
SECTIONS = {"table": leafprobe.Table, "index": leafprobe.Index, "query": leafprobe.Query}
NESTED = {"live": leafprobe.Live, "list": leafprobe.Listing}
PUBLIC = {name: getattr(leafprobe, name) for name in leafprobe.__all__}


def prose(page):
    return re.sub(CODE_BLOCK, "", page.read_text())


def spans(text):
    """What stands in backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", text)]


def links(page):
    """Each as its file and its anchor."""
    targets = re.findall(r"\]\((?!https?:)([^)\s#]*)#?([^)\s]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(DOCS) - {path for path, _ in links(README)} == set()


def sections():
    return dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", prose(COMMANDS)))


def flags(command):
    context = click.Context(command, **main.context_settings)
    return {flag for option in command.get_params(context) for flag in option.opts}


def shared_flags():
    return set.intersection(*map(flags, main.commands.values()))


def flags_in(text):
    return set(re.findall(r"(?<!\S)--?[a-z][\w-]*", text))


def shown_flags(section):
    """Without those in a span such as `publish --force`, which belong to the command it names."""
    return flags_in(" ".join(span for span in spans(sections()[section]) if span.startswith("-")))


def test_each_command_has_a_section():
    assert set(sections()) == {SHARED, *main.commands}


def test_the_shared_flags_are_shown():
    assert shown_flags(SHARED) == shared_flags() | flags(main)


@pytest.mark.parametrize("name", main.commands)
def test_a_commands_section_shows_its_own_flags(name):
    assert shown_flags(name) - shared_flags() == flags(main.commands[name]) - shared_flags()


def test_each_example_of_a_command_has_only_flags_that_exist():
    example = rf"(?:^|leafprobe )({'|'.join(main.commands)})( .*)"
    unknown = [
        (page.name, name, flag)
        for page in PAGES
        for text in [*spans(prose(page)), *re.findall(CODE_BLOCK, page.read_text())]
        for name, rest in re.findall(example, text)
        # manage.py leafprobe adds --database.
        for flag in flags_in(rest) - flags(main.commands[name]) - {"--database"}
    ]
    assert unknown == []


def shown_defaults(section):
    table = prose(CONFIGURATION).partition(f"| `[[{section}]]` key |")[2].partition("\n\n")[0]
    return dict(re.findall(r"(?m)^\| `([\w.]+)` \| (.*?) \|", table))


def defaults(kind):
    found = {}
    for field in dataclasses.fields(kind):
        if field.name in NESTED:
            found |= {f"{field.name}.{key}": field.default for key in defaults(NESTED[field.name])}
        else:
            found[field.name] = field.default
    return found


def value(cell):
    """The page writes a default in TOML. Where the code has None, it says in words what happens."""
    if not cell.startswith("`"):
        return dataclasses.MISSING if cell == "required" else None
    parsed = tomllib.loads(f"value = {cell.strip('`')}")["value"]
    return tuple(parsed) if isinstance(parsed, list) else parsed


@pytest.mark.parametrize("section", SECTIONS)
def test_the_config_keys_are_shown_with_their_defaults(section):
    shown = {key: value(cell) for key, cell in shown_defaults(section).items()}
    assert shown == defaults(SECTIONS[section])


def reference():
    """The spans of the pages that are for users."""
    return [span for page in DOCS if page.name != "contributing.md" for span in spans(prose(page))]


def test_every_public_name_is_documented():
    shown = {span.removeprefix("leafprobe.").partition("(")[0] for span in reference()}
    assert set(PUBLIC) - shown == set()


def keyword_defaults(function):
    parameters = inspect.signature(function).parameters.values()
    return {f"{p.name}={p.default!r}" for p in parameters if p.kind is p.KEYWORD_ONLY}


def test_each_function_is_shown_with_its_keywords_and_their_defaults():
    calls = (re.fullmatch(r"(\w+)\(.*, \*, (.*)\)", span) for span in reference())
    shown = {call[1]: set(call[2].split(", ")) for call in calls if call}
    real = {name: keyword_defaults(f) for name, f in PUBLIC.items() if inspect.isfunction(f)}
    assert shown == {name: keywords for name, keywords in real.items() if keywords}
