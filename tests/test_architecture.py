"""Each package is used through its face, which is its `__init__.pyi`. import-linter checks the layers."""

import ast
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts[1:]).removesuffix(".__init__"): path
    for top in ("shared", "streams", "services")
    for path in sorted((ROOT / top).rglob("*.py"))
}
FACES = [
    name
    for name, path in SOURCE.items()
    if path.with_name("__init__.pyi").exists() and path.stem == "__init__"
]
# Tables and revisions are reached by module, and each command is loaded only when it is run.
OPEN_PACKAGES = ("moodwatch.store.migrations", "moodwatch_services.cli")
# These are parts of the package around them, whose face serves them too.
INNER_PARTS = ("panels", "plots", "paper")


def imports_of(path):
    """Each as a module, and the name that is taken from it."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.rpartition(".")[::2]) for alias in node.names)


def is_within(module, package):
    return f"{module}.".startswith(f"{package}.")


def is_package(module):
    return module in SOURCE and SOURCE[module].stem == "__init__"


def owner_of(module):
    """The package to which a module is private. A top-level module, or a package itself, has none."""
    if module not in SOURCE or any(is_within(module, package) for package in OPEN_PACKAGES):
        return None
    if is_package(module) and not module.endswith(INNER_PARTS):
        return None
    package = module.rpartition(".")[0]
    while package.endswith(INNER_PARTS):
        package = package.rpartition(".")[0]
    return package if "." in package else None


def exports_of(package):
    stub = SOURCE[package].with_suffix(".pyi")
    return {name for _, name in imports_of(stub)} if stub.exists() else set()


def goes_behind_a_face(importer, module, name):
    if (owner := owner_of(module)) and not is_within(importer, owner):
        return True
    owner = owner_of(f"{module}.{name}")
    return bool(owner) and not is_within(importer, owner) and name not in exports_of(owner)


@pytest.mark.parametrize(
    ("importer", "module", "name", "is_behind"),
    [
        ("moodwatch.reports.summary", "moodwatch.metrics", "Bootstrap", False),
        ("moodwatch.reports.summary", "moodwatch.metrics", "statistics", False),
        ("moodwatch.metrics.onsets", "moodwatch.metrics.bootstrap", "Bootstrap", False),
        ("moodwatch.reports.summary", "moodwatch.metrics.bootstrap", "Bootstrap", True),
        ("moodwatch.reports.summary", "moodwatch.metrics", "bootstrap", True),
    ],
)
def test_the_rule_tells_a_face_from_what_lies_behind_it(importer, module, name, is_behind):
    assert goes_behind_a_face(importer, module, name) == is_behind


def test_outside_a_package_the_source_imports_only_through_its_face():
    offences = [
        f"{importer} imports {module}.{name}"
        for importer, path in SOURCE.items()
        for module, name in imports_of(path)
        if goes_behind_a_face(importer, module, name)
    ]
    assert offences == []


@pytest.mark.parametrize("package", FACES)
def test_every_name_of_a_face_loads_and_hides_no_module(package):
    face = importlib.import_module(package)
    for module, name in imports_of(SOURCE[package].with_suffix(".pyi")):
        getattr(face, name)
        # Importing such a module would put it in the name's place.
        assert not module or f"{package}.{name}" not in SOURCE


def test_no_test_file_is_imported():
    offences = [
        f"{path.relative_to(ROOT)} imports {module}.{name}"
        for top in ("tests", "benchmarks")
        for path in sorted((ROOT / top).rglob("*.py"))
        for module, name in imports_of(path)
        if any(part.startswith("test_") for part in f"{module}.{name}".split("."))
    ]
    assert offences == []
