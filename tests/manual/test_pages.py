"""What holds for every page: its links lead somewhere, and its commands exist."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from moodwatch_services.cli.main import app
from tests.manual.examples import PAGES, ROOT, examples_of, run_page

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
MOODWATCH = get_command(app)


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def command_lines_of(page):
    scripts = [e.code.replace("\\\n", " ") for e in examples_of(page) if e.language == "sh"]
    quoted = [" ".join(words.split()) for words in re.findall(r"`(moodwatch [^`]*)`", prose_of(page))]
    return re.findall(r"(?<![\w/.=-])moodwatch ([a-z-][^\n#|&;)]*)", "\n".join(scripts + quoted))


def leaves_of(command, path=()):
    if not hasattr(command, "commands"):
        return [path]
    return [leaf for name, child in command.commands.items() for leaf in leaves_of(child, (*path, name))]


@each_page
def test_its_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{target.name} has no #{anchor}"


@each_page
def test_its_commands_and_options_exist(page):
    for line in command_lines_of(page):
        command, words = MOODWATCH, [word.strip("[]") for word in shlex.split(line.replace('"', ""))]
        while hasattr(command, "commands") and words and words[0][0].isalpha():
            assert words[0] in command.commands, line
            command = command.commands[words.pop(0)]
        options = {name for p in command.params for name in (*p.opts, *p.secondary_opts)} | {"--help"}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options, line


@each_page
def test_some_test_runs_its_examples(page):
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    is_tested = f'"{page.relative_to(ROOT)}"' in tests
    assert is_tested or not any(example.is_run for example in examples_of(page))


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        reached.add(page := waiting.pop())
        waiting += {target for target, _ in links_of(page) if target in PAGES} - reached
    assert reached == set(PAGES)


def test_the_manual_names_every_command():
    manual = " ".join(" ".join(page.read_text().split()) for page in PAGES)
    unnamed = [path for path in leaves_of(MOODWATCH) if not re.search(rf"[` ]{' '.join(path)}\b", manual)]
    assert [path for path in unnamed if f"`{path[-1]}" not in manual] == []


def test_the_readme_runs(tmp_path):
    run_page("README.md", tmp_path, replacing={"--patients 20 --weeks 26": "--patients 2 --weeks 4"})
    assert (tmp_path / "results" / "report.html").exists()
