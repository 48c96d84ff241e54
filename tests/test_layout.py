import ast
from pathlib import Path

import sane

ORDER = [
    *("errors", "graph", "storage", "space", "sampling", "data", "nn", "tasks", "training", "features"),
    *("rivals", "searchers", "report", "runs", "commands", "api", "testing", "cli"),
]


def test_each_package_imports_only_from_those_before_it():
    root = Path(sane.__file__).parent
    upward = []
    for path in root.rglob("*.py"):
        if (package := path.relative_to(root).parts[0].removesuffix(".py")) not in ORDER:
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("sane.")
            if is_ours and ORDER.index(node.module.split(".")[1]) > ORDER.index(package):
                upward.append((path.name, node.module))
    assert not upward
