import os
import subprocess
import sys

LOOPS = """
import sys
from moodwatch.signals.compiling import compiled

@compiled
def inner(number):
    return 1 / number

@compiled
def outer(number):
    return -inner(number)

print("numba" in sys.modules, outer(0.0))
"""


def test_loops_compile_on_first_use_even_where_nothing_can_be_written(tmp_path):
    (tmp_path / "loops.py").write_text(LOOPS)
    # A file in a folder's place stops even root.
    (blocked := tmp_path / "__pycache__").touch()
    env = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    printed = subprocess.check_output([sys.executable, tmp_path / "loops.py"], env=env, text=True)
    assert printed == "False -inf\n"
