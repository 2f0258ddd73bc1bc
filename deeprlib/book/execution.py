"""Execute one chapter with papermill."""

import os
import shutil
import sys
from io import StringIO
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from tqdm.auto import tqdm
from traitlets import default
from traitlets.config import Config

from deeprlib.book import site
from deeprlib.errors import Unsupported, UserError
from deeprlib.study.lifetime import ending_with_us
from deeprlib.study.progress import LEAD, QUIET_SECONDS


class _ThisPython(AsyncKernelManager):
    """A kernel that the user once installed as `python3` may belong to another environment."""

    @default("kernel_spec_manager")
    def _no_installed_kernels(self) -> KernelSpecManager:
        return KernelSpecManager(kernel_dirs=[])

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        # What cells write goes to the notebook. The rest is the kernel's grumbling as it stops.
        await super().start_kernel(**options, stderr=DEVNULL)


class _Progress(StringIO):
    """Passes on the lines that tell of progress, and nothing else that a chapter logs."""

    def __init__(self, chapter: str) -> None:
        super().__init__()
        self.chapter = chapter

    def write(self, text: str) -> int:
        for line in text.splitlines():
            if line.startswith(LEAD):
                sys.stderr.write(f"Chapter {self.chapter}: {line.removeprefix(LEAD)}\n")
        return len(text)


def execute(
    notebook: Path, folder: Path, config: Path, out: Path, variables: dict[str, str] | None = None
) -> str:
    """Run one chapter into `folder`, which it empties as it starts, with these `variables` set."""
    executed, outcome = folder.with_suffix(".ipynb"), "done"
    shutil.rmtree(folder, ignore_errors=True)
    folder.parent.mkdir(exist_ok=True)
    try:
        _run(notebook, executed, config, out, variables)
    except Unsupported as reason:
        outcome = f"stopped early. {reason}"
        shorter = site.stopped_early(nbformat.read(executed, as_version=4), str(reason))
        nbformat.write(shorter, executed)
        if site.has_cells_to_run(shorter):
            _run(executed, executed, config, out, variables)
    folder.mkdir(exist_ok=True)
    executed.replace(folder / notebook.name)
    return outcome


def _run(
    notebook: Path, executed: Path, config: Path, out: Path, variables: dict[str, str] | None
) -> None:
    sockets = TemporaryDirectory()
    # Unlike a TCP port, a socket in a folder of our own is closed to the machine's other users.
    # Its path has room for 100 characters, so is relative, and the kernel starts in that folder.
    transport = {"transport": "ipc", "ip": "kernel"} if os.name == "posix" else {}
    start = f"{ending_with_us()}; import os; os.chdir({str(out)!a})"
    start += f"; os.environ.update({variables or {}!a})"
    progress = _Progress(executed.stem)
    tqdm.set_lock(RLock())  # its own is a semaphore, which a stopped run would complain of
    cells = {"file": progress, "bar_format": LEAD + "cell {n} of {total}", "leave": False}
    try:
        papermill.execute_notebook(
            _literal(notebook),
            _literal(executed),
            {"config": str(config)},
            cwd=sockets.name,
            extra_arguments=[f"--IPKernelApp.exec_lines={start}"],
            kernel_manager_class=_ThisPython,
            config=Config(KernelManager=Config(transport)),
            progress_bar=cells
            | {"delay": QUIET_SECONDS, "mininterval": QUIET_SECONDS, "miniters": 1},
            stderr_file=progress,
            request_save_on_cell_execute=False,
        )
    except DeadKernelError:
        raise UserError(
            f"{notebook.name} was killed, most likely for want of memory. Close other programs, "
            "or use a larger machine, and run the same command again: it resumes."
        ) from None
    except papermill.PapermillExecutionError as error:
        if error.ename == UserError.__name__:
            raise UserError(error.evalue) from None
        if error.ename == Unsupported.__name__:
            raise Unsupported(error.evalue) from None
        site.raise_system_error(error.evalue)
        raise RuntimeError(f"{notebook.name} failed; see {executed}.\n{error}") from None
    finally:
        sockets.cleanup()


def _literal(path: Path) -> str:
    """papermill reads braces in a path as a template."""
    return str(path).replace("{", "{{").replace("}", "}}")
