"""Imports go one way. Those inside functions and under TYPE_CHECKING count too."""

import ast
from graphlib import CycleError, TopologicalSorter

from tests.helpers import ROOT


def import_graph():
    """Each module of the project, with the project's modules that it imports."""
    files = [*ROOT.glob("pglab/**/*.py"), *ROOT.glob("agents/**/*.py"), ROOT / "play.py"]
    modules = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in files
    }
    graph = {}
    for module, file in modules.items():
        imported = set()
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                # `from a import b` imports the module a.b if there is one, and otherwise a.
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                imported |= {name if name in modules else node.module for name in names}
        graph[module] = imported & modules.keys()
    return graph


def cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_imports_go_one_way():
    graph = import_graph()
    assert "pglab.training.session" in graph["pglab.training.dispatch"]  # a late import

    def package(module):
        return ".".join(module.split(".")[: 2 if module.startswith("pglab") else 1])

    packages = {package(module): set() for module in graph}
    for module, imported in graph.items():
        packages[package(module)] |= set(map(package, imported)) - {package(module)}
    assert not [name for name in packages["agents"] if name.startswith("pglab")]
    assert not [module for module in graph if "pglab" in graph[module]]  # the users' table of names
    assert cycle(packages) is None
    assert cycle(graph) is None
