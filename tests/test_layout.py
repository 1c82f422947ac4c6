import ast

import pytest
from helpers import ROOT

MAY_IMPORT = {
    "signals": set(),
    "models": {"signals"},
    "training": {"signals", "models"},
    "service": {"signals", "models"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_folders_import_only_downwards(folder):
    used = set()
    for path in (ROOT / folder).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                used.add((node.module or node.names[0].name).split(".")[0])
            elif isinstance(node, ast.Import | ast.ImportFrom):
                assert "emitterwatch" not in ast.unparse(node), f"{path} must import its siblings relatively"
    assert used == MAY_IMPORT[folder]
