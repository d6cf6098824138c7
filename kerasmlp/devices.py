"""The device that trains: its name, its memory, and a GPU that goes unused."""

import os
import subprocess
import sys
from functools import cache

from kerasmlp.system import core_count, free_memory


def fit_thread_pools() -> None:
    """Call before TensorFlow starts. It counts the host's cores, whatever a container's quota."""
    if (cores := core_count()) < (os.cpu_count() or 1):
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores))
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(cores))


def device_name() -> str:
    """`CPU`, or such as `GPU (Tesla T4)`. TensorFlow trains on the first GPU that it sees."""
    from kerasmlp.backend import tf

    gpus = tf.config.get_visible_devices("GPU")
    if not gpus:
        return "CPU"
    model = tf.config.experimental.get_device_details(gpus[0]).get("device_name")
    return f"GPU ({model})" if model else "GPU"


def describe_device() -> str:
    """What training prints about the device."""
    from kerasmlp.backend import tf

    if (name := device_name()) != "CPU":
        return f"Device: {name}"
    cores = core_count()
    line = f"Device: CPU, {cores} cores" if cores > 1 else "Device: CPU, one core"
    if not _nvidia_cards() or tf.config.list_physical_devices("GPU"):
        return line
    fix = 'Its CUDA libraries may be missing: run pip install "tensorflow[and-cuda]"'
    if sys.platform == "win32":
        fix = "On Windows it uses a GPU only under WSL2."
    return (
        f"{line}\nThis machine has a GPU ({_nvidia_cards()[0]}) that TensorFlow cannot use. {fix}"
    )


def device_memory() -> int:
    """The bytes that stacks may take. They are built in main memory, and then move to any GPU."""
    # Asking for cards first spares planning the import of TensorFlow where there are none.
    if _nvidia_cards() and device_name() != "CPU":
        return min(free_memory(), memory_of("GPU"))
    return free_memory()


@cache
def memory_of(kind: str) -> int:
    """What TensorFlow lets itself take on the first device of a kind. Only a session tells."""
    from kerasmlp.backend import tf

    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        devices = session.list_devices()
    return next(int(device.memory_limit_bytes) for device in devices if device.device_type == kind)


@cache
def _nvidia_cards() -> list[str]:
    """What NVIDIA's driver lists, unless the user has hidden the GPUs."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return []
    return listing.stdout.strip().splitlines()
