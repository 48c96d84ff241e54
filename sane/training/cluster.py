"""Running trainings on a Ray cluster. Each is a task, so Ray places it on whichever machine has a free core."""

import logging
import pickle
import uuid
from collections.abc import Callable
from threading import Event, Lock
from typing import Any

import cloudpickle
import torch

from sane.errors import SaneError
from sane.training.runners import call_here, hold_here

_held = ""  # in a process of the cluster: the name of the context that it has


class Cluster:
    """One `Runner` that all the workers share."""

    def __init__(self, address: str, device: torch.device) -> None:
        try:
            import ray
        except ImportError:
            raise SaneError('--ray needs Ray.\nInstall it with: pip install "sane-nas[ray]"') from None
        self._is_ours = not ray.is_initialized()
        if self._is_ours:
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, ValueError, ray.exceptions.RayError) as error:
                raise SaneError(
                    f"Cannot join the Ray cluster at {address}: {error}\nCheck the address, and `ray status`."
                ) from None
        on_gpus = device.type == "cuda"
        self.size = int(ray.cluster_resources().get("GPU" if on_gpus else "CPU", 0))
        self._task = ray.remote(num_cpus=1, num_gpus=int(on_gpus), max_retries=0)(_run)
        self._name, self._lock, self._closed = uuid.uuid4().hex, Lock(), Event()
        self._context: list[Any] = []  # in a list, Ray passes the reference, and a process fetches it only once
        if not self.size:
            self.close()
            raise SaneError(f"The Ray cluster at {address} has no {'GPU' if on_gpus else 'CPU'}.\nAdd a machine.")

    def hold(self, context: Any) -> None:
        import ray

        with self._lock:
            self._context = self._context or [ray.put(cloudpickle.dumps(context))]

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import ray

        with self._lock:
            if self._closed.is_set():
                raise ChildProcessError
            reply = self._task.remote(self._name, self._context, cloudpickle.dumps((function, arguments))).future()
        try:
            while not self._closed.is_set():
                try:
                    return pickle.loads(reply.result(timeout=0.2))
                except TimeoutError:
                    pass
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, ImportError):
                raise OSError(f"A machine of the cluster lacks a package: {error.cause}") from None
            raise error.cause from None
        except ray.exceptions.RayError:
            pass
        raise ChildProcessError

    def close(self) -> None:
        import ray

        with self._lock:
            self._closed.set()
            if self._is_ours:
                ray.shutdown()


def _run(name: str, context: list[Any], request: bytes) -> bytes:
    """Everything travels as our own pickles: Ray's would not carry plugins, and would make arrays read-only."""
    import ray

    global _held
    if _held != name:
        hold_here(pickle.loads(ray.get(context[0])), threads=1)
        _held = name
    function, arguments = pickle.loads(request)
    return cloudpickle.dumps(call_here(function, *arguments))
