"""The client of Hexforge, which compiles models for Snapdragon NPUs and validates them on devices.

job = hexforge.Client().compile(model, example_inputs, socs=["SM8650"], validate=True)
print(job.wait())
job.download("out")
"""

from hexforge._batch import Batch, BatchFailedError
from hexforge._client import Client
from hexforge._job import Job, JobFailedError
from hexforge.errors import (
    AuthError,
    CancelledError,
    ConfigError,
    EvictedError,
    HexforgeError,
    InputError,
    NotFoundError,
    ServiceError,
    UnreachableError,
    WaitTimeoutError,
)
from hexforge.options import (
    BatchOptions,
    Graph,
    HtpOptions,
    JobOptions,
    LpaiOptions,
    PictureOptions,
    ProfileOptions,
    TuneOptions,
)
from hexforge.results import Cell, Device, Diagnosis, Target

__version__ = "0.1.0"

__all__ = [
    "AuthError",
    "Batch",
    "BatchFailedError",
    "BatchOptions",
    "CancelledError",
    "Cell",
    "Client",
    "ConfigError",
    "Device",
    "Diagnosis",
    "EvictedError",
    "Graph",
    "HexforgeError",
    "HtpOptions",
    "InputError",
    "Job",
    "JobFailedError",
    "JobOptions",
    "LpaiOptions",
    "NotFoundError",
    "PictureOptions",
    "ProfileOptions",
    "ServiceError",
    "Target",
    "TuneOptions",
    "UnreachableError",
    "WaitTimeoutError",
]
