import ast
import re
import tomllib

import pytest
from helpers import ROOT

MAY_IMPORT = {
    "signals": set(),
    "models": {"signals"},
    "training": {"signals", "models"},
    "service": {"signals", "models"},
    "library": {"signals", "models", "training"},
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


def test_all_sql_is_in_the_store():
    sql = re.compile(r"sqlite3|\b(SELECT .* FROM|INSERT INTO|DELETE FROM|UPDATE \w+ SET)\b")
    holders = {path.parent.name for path in (ROOT / "service").rglob("*.py") if sql.search(path.read_text())}
    assert holders == {"store"}


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {path.parent for top in (*MAY_IMPORT, "cli") for path in (ROOT / top).rglob("*.py")}
    names = {".".join(("emitterwatch", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert {name.removesuffix(".library.top") for name in names} == set(listed)
