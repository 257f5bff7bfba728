"""Opens ONNX Runtime sessions, on the CPU or on QNN."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnxruntime
import onnxruntime_qnn

from hexforge_toolchain import qnn_sdk

_VERBOSE, _INFO, _WARNING = 0, 1, 2


def session_options(external_data: Path | None = None) -> Any:
    """`external_data` is the folder in which to look for that of a model given as bytes."""
    options = onnxruntime.SessionOptions()
    # By default it takes every core of the host, and pins its threads to them.
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    if external_data:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(external_data))
    return options


@contextlib.contextmanager
def qnn_log_shown(options: Any) -> Iterator[None]:
    """QNN logs at the session's level, but the provider passes on its every line, errors too, as verbose."""
    options.log_severity_level = _INFO
    onnxruntime.set_default_logger_severity(_VERBOSE)
    try:
        yield
    finally:
        onnxruntime.set_default_logger_severity(_WARNING)


def cpu_session(model: bytes, options: Any) -> Any:
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def htp_session(model: bytes | Path, options: Any, provider_options: dict[str, str]) -> Any:
    """Opening it compiles the model, or loads its contexts. If QNN fails, it raises: it does not retry on the CPU."""
    options.add_provider_for_devices(_devices(), {"backend_path": str(qnn_sdk.library("QnnHtp")), **provider_options})
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


@functools.cache
def _devices() -> list[Any]:
    """The first call loads the provider, which keeps the log level of that moment: so the fork server must not."""
    onnxruntime.register_execution_provider_library(onnxruntime_qnn.EP_NAME, onnxruntime_qnn.get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == onnxruntime_qnn.EP_NAME][:1]
