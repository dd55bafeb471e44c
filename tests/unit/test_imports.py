"""What importing the package brings with it."""

import subprocess
import sys
from pathlib import Path

import leafprobe

PACKAGE = Path(leafprobe.__file__).parent


def test_no_module_shadows_a_public_name():
    assert not {path.stem for path in PACKAGE.iterdir()} & set(leafprobe.__all__)


def test_importing_leafprobe_imports_no_framework_and_no_parser():
    code = (
        "import sys, leafprobe.contrib.served; leafprobe.Index('t', 'i', 'n'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "leafprobe" in modules
    assert not {"django", "sqlalchemy", "alembic", "postgast", "tomlkit"} & set(modules)
