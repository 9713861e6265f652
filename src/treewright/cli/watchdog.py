"""Ending the process at Ctrl-C, without unwinding.

KeyboardInterrupt would wait for a long call, such as LLVM's or a database's. Polars and ONNX Runtime can also turn it
into a traceback or a crash.
"""

import os
import signal
import socket
import threading

from treewright._runtime.files import UNFINISHED


def exit_at_ctrl_c(message: str, status: int) -> None:
    """Python runs a handler only between calls, but it writes to a wake-up socket at once."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)

    def watch() -> None:
        while reader.recv(1)[0] != signal.SIGINT:
            pass
        try:
            for path in UNFINISHED.copy():
                path.unlink(missing_ok=True)
            # A progress bar hides the cursor.
            os.write(2, b"\x1b[?25h\n" * os.isatty(2) + f"{message}\n".encode())
        finally:
            os._exit(status)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    signal.signal(signal.SIGINT, lambda *details: watcher.join())
