"""Installs a module with entry points into a folder, as pip would, for processes that a test starts."""

import os
import subprocess
import sys


def install(folder, module, source, entry_points):
    """Gives the environment in which it is found. `entry_points` is {group: {name: "module:object"}}."""
    (info := folder / f"{module}-1.0.dist-info").mkdir(parents=True)
    (folder / f"{module}.py").write_text(source)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    lines = []
    for group, named in entry_points.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in named.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def run_python(env, *arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | env, cwd=cwd, capture_output=True, text=True, check=False)
