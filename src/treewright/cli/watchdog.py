"""Ending the process soon after Ctrl-C, even inside one long call, such as LLVM's or a database's."""

import os
import signal
import socket
import sys
import threading
import time

from treewright._runtime.files import UNFINISHED

_SECONDS_TO_UNWIND = 0.7


def exit_soon_after_ctrl_c(message: str, status: int) -> None:
    """Python raises KeyboardInterrupt only between calls, but it writes to a wake-up socket at once."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while reader.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_SECONDS_TO_UNWIND)
        try:
            for path in UNFINISHED.copy():
                path.unlink(missing_ok=True)
            # A progress bar hides the cursor.
            os.write(2, b"\x1b[?25h\n" * sys.stderr.isatty() + f"{message}\n".encode())
        finally:
            os._exit(status)

    threading.Thread(target=watch, daemon=True).start()
