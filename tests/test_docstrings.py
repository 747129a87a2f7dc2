"""Everything that `moodwatch` exports says what it takes, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import moodwatch

each_export = pytest.mark.parametrize(
    "name", [name for name in moodwatch.__all__ if callable(getattr(moodwatch, name))]
)


@each_export
def test_its_docstring_describes_each_parameter_in_order(name):
    exported = getattr(moodwatch, name)
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", inspect.getdoc(exported), re.M | re.S)
    assert section, f"{name} has no Parameters section"
    headings = re.findall(r"^([^\s:][^:\n]*)(?::.*)?\n +\S", section[1], re.M)
    described = re.findall(r"\w+", " ".join(headings))
    assert described == list(inspect.signature(exported).parameters)


@each_export
def test_its_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exported = getattr(moodwatch, name)
    # A reader has the public names, and not those of the module that defines this one.
    names = {"moodwatch": moodwatch} | {own: getattr(moodwatch, own) for own in moodwatch.__all__}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(exported), names, name, None, 0)
    results = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert results.attempted, f"{name} has no example that runs"
    assert not results.failed
