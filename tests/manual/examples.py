"""Runs a page's examples as a reader would: in order, in one shell, in one folder.

A block is run if its fence says `sh` or `python`. One that cannot run here follows `<!-- not run: why -->`.
A `text` block that follows `<!-- prints -->` is what the block before it prints, with `...` for what varies.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
_BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n+)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_MARK = "=== the next example ==="


@dataclass
class Example:
    language: str
    code: str
    is_run: bool
    prints: str = ""

    @property
    def script(self):
        return self.code if self.language == "sh" else f"python -c {shlex.quote(self.code)}\n"


def examples_of(page, section=None):
    """`section` is a heading; without it, the whole page."""
    text = (ROOT / page).read_text()
    if section:
        text = re.search(rf"^(#+) {re.escape(section)}\n.*?(?=^\1 |\Z)", text, re.MULTILINE | re.DOTALL)[0]
    examples = []
    for remark, language, code in _BLOCK.findall(text):
        if remark == "prints":
            examples[-1].prints = code
        elif language in ("sh", "python"):
            examples.append(Example(language, code, is_run=not remark.startswith("not run: ")))
    return examples


def run_page(page, folder, *, section=None, replacing=None, env=None, timeout_s=280):
    """Returns all that the examples printed. `replacing` swaps text, such as a port or a cohort's size."""
    examples = [example for example in examples_of(page, section) if example.is_run]
    assert examples, f"{page} has no example to run"
    script = "".join(f"{example.script}echo {_MARK}\n" for example in examples)
    for old, new in (replacing or {}).items():
        assert old in script, f"{page} no longer holds {old!r}"
        script = script.replace(old, new)
    printed = _run_shell(script, folder, env or {}, timeout_s)
    for example, output in zip(examples, printed.split(_MARK), strict=False):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in example.prints.split("..."))
        assert re.search(pattern, " ".join(output.split())), f"{example.code}\nprinted instead:\n{output}"
    return printed.replace(_MARK + "\n", "")


def _run_shell(script, folder, env, timeout_s):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    # A file, not a pipe, which a server that an example started would hold open.
    with tempfile.TemporaryFile("a+") as output:
        shell = subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | path | {name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        with suppress(subprocess.TimeoutExpired):
            shell.wait(timeout_s)
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        printed = output.read()
    assert shell.wait() == 0, printed
    return printed
