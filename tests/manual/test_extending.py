import re
import tomllib

from tests.manual.examples import ROOT, examples_of, run_page
from tests.plugins import install

PAGE = "docs/reference/extending.md"


def test_the_pages_package_adds_its_measure_and_its_format(tmp_path):
    project = tomllib.loads(re.search(r"```toml\n(.*?)```", (ROOT / PAGE).read_text(), re.DOTALL)[1])[
        "project"
    ]
    source = "\n".join(example.code for example in examples_of(PAGE) if example.language == "python")
    run_page(PAGE, tmp_path, env=install(tmp_path / "site", "my_clinic", source, project["entry-points"]))
