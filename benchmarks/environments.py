"""One virtual environment for this package and one for each peer."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
OURS = "pytest-paperlab"
REQUIREMENTS = {
    # Installing a folder builds its wheel and installs that. xlwt writes the sample .xls file.
    OURS: [str(CHECKOUT), "xlwt"],
    "pydantic-evals": ["pydantic-evals==2.85.0", "openai"],
    "lm-eval": ["lm-eval[api]==0.4.13"],
    "paperlab-space": ["paperlab-space==1.0.0"],
    "inspect": ["inspect-ai==0.3.299", "openai"],
}


class Environments:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def program(self, environment: str, name: str = "python") -> Path:
        """A program of an environment, which is made on first use."""
        root = self.folder / environment
        if not (root / "ready").exists():
            print(f"making {root}", file=sys.stderr)
            venv.create(root, symlinks=True, with_pip=not shutil.which("uv"))
            self._install(environment, *REQUIREMENTS[environment])
            (root / "ready").touch()
        return root / "bin" / name

    def reinstall(self) -> None:
        """Replace this package with the checkout's present state, and leave the rest."""
        self.program(OURS)
        self._install(OURS, "--force-reinstall", "--no-deps", str(CHECKOUT))

    def _install(self, environment: str, *arguments: str) -> None:
        python = self.folder / environment / "bin" / "python"
        # Both compile bytecode, so that no measured run pays for that.
        if uv := shutil.which("uv"):
            command = [uv, "pip", "install", "--compile-bytecode", "--python", python]
        else:
            command = [python, "-m", "pip", "install", "--compile"]
        subprocess.run([*command, "--quiet", *arguments], cwd=self.folder, check=True)
