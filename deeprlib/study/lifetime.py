"""Keep a child process from outliving the one that started it."""

import os
import signal
import time
from contextlib import suppress
from threading import Thread

import psutil


def end_with(parent: int) -> None:
    """Exit once `parent` has. One that is killed outright cannot stop its children itself."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def start_worker(parent: int) -> None:
    """Ctrl-C reaches workers too, and is for their parent to answer."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(parent)


def ending_with_us() -> str:
    """The Python code with which a child of this process should begin."""
    return f"from {__name__} import end_with; end_with({os.getpid()})"
