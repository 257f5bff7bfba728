"""Lets ExecuTorch name a SoC to QNN 2.49.

That release reads the SoC's number at byte 4 of a device's setting. Those before and after it read byte 8, where
ExecuTorch writes it, and leave byte 4 unused. Only a host names a SoC, so a phone's runtime needs none of this.
"""

import ctypes
import functools
import itertools
from ctypes import POINTER, c_uint32, c_void_p
from typing import Any

from hexforge_toolchain import qnn_sdk, qnn_table

_CREATE_DEVICE = 40
_CUSTOM = _SOC = 0


class _Config(ctypes.Structure):
    _fields_ = (("option", c_uint32), ("setting", POINTER(c_uint32)))


def _create_device(log: Any, configs: Any, device: Any) -> int:
    listed: Any = ctypes.cast(configs, POINTER(POINTER(_Config))) if configs else ()
    for config in itertools.takewhile(bool, listed):
        setting = config.contents.setting
        if config.contents.option == _CUSTOM and setting[0] == _SOC and not setting[1]:
            setting[1] = setting[2]
    return qnn_table.table().call(_CREATE_DEVICE, log, c_void_p(configs), device)


@functools.cache
def fit_this_qnn() -> None:
    if qnn_sdk.version().startswith("2.49."):
        qnn_table.table().stand_in(_CREATE_DEVICE, 3, _create_device)
