"""A second interpreter that calls functions for this one.

multiprocessing would run the user's script again, and loky replaces a worker whose memory grows, as a
training's does. This one ends the moment that its parent does, however that happens.
"""

import os
import pickle
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle


class Process:
    def __init__(self, threads: int) -> None:
        path = os.pathsep.join(entry or "." for entry in sys.path)
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": str(threads)},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Raises what the function raises, or ChildProcessError if the process dies."""
        requests, replies = self._child.stdin, self._child.stdout
        assert requests is not None and replies is not None
        request = cloudpickle.dumps((function, arguments))
        try:
            pickle.dump(request, requests)
            requests.flush()
            result, error = pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ChildProcessError from None
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        self._child.kill()
        with suppress(OSError), self._child:  # closes the pipes, and reaps the child
            pass


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a plugin prints must stay out of the replies
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    reply: tuple[Any, Exception | None]
    while True:
        try:
            function, arguments = pickle.loads(requests.get())
            reply = function(*arguments), None
        except Exception as error:
            error.add_note(f"In a worker's process:\n{traceback.format_exc()}")
            reply = None, error
        try:
            cloudpickle.dump(reply, replies)
            replies.flush()
        except BrokenPipeError:
            os._exit(0)


if __name__ == "__main__":
    _serve()
