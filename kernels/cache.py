"""The store of compiled kernels, in place of numba's own, which trusts whatever it finds.

Each kernel is one checksummed file, named by a hash of everything that shaped its machine code:
its module, the kernel modules that it imports, the libraries and the processor. A cache that is
damaged, full or read-only costs a compile and a line in `problems()`, and nothing else.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

FORMAT = 1
PACKAGE = Path(__file__).parent
KEPT = 4  # files for each kernel: other versions, other processors, and those set aside
DIGEST_BYTES = 32
IMPORT = re.compile(r"^(?:from|import) (kernels\b[\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)

_problems: dict[str, None] = {}


def problems() -> list[str]:
    """What has gone wrong with the cache in this process, in words for the operator."""
    return list(_problems)


def folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first that can be written."""
    if chosen := os.environ.get("ONWING_CACHE"):
        return [Path(chosen)]
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return [
        PACKAGE / "__pycache__" / "compiled",
        *([user / "onwing"] if user.is_absolute() else []),
    ]


@cache
def source_digest(path: Path) -> str:
    """A hash of a module and, through its imports, of every kernel module that it draws on."""
    source = path.read_bytes()
    modules = []
    for module, names in IMPORT.findall(source.decode()):
        stem = PACKAGE.parent.joinpath(*module.split("."))
        if stem.is_dir():
            modules += [stem / name for name in ("__init__", *re.findall(r"\w+", names))]
        else:
            modules.append(stem)
    files = (module.with_suffix(".py") for module in modules)
    digests = [source_digest(file) for file in files if file.is_file() and file != path]
    return hashlib.sha256(source + "".join(digests).encode()).hexdigest()


class KernelCache(caching.NullCache):
    """What a numba dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._source = source_digest(Path(function.__code__.co_filename))

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = numba.__version__, llvmlite.__version__, np.__version__, sys.version
        settings = [os.environ.get(name) for name in ("NUMBA_BOUNDSCHECK", "NUMBA_OPT")]
        key = repr((FORMAT, self._source, signature, versions, settings, codegen.magic_tuple()))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        name = self._file_name(sig, target_context.codegen())
        for path in (folder / name for folder in folders()):
            try:
                data = path.read_bytes()
            except OSError:
                continue
            body = data[DIGEST_BYTES:]
            if data[:DIGEST_BYTES] == _checksum(name, body):
                # numba would first load its whole compiler, and scipy with it. Machine code
                # needs only the runtime.
                rtsys.initialize(target_context)
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(body))
            _problems[f"the compile cache in {path.parent} had damaged files: compiled afresh"] = (
                None
            )
            with contextlib.suppress(OSError):
                path.replace(path.with_name(f"{name}.damaged"))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:
            raise TypeError(f"{self._name} holds an address, so it cannot be cached")
        name = self._file_name(sig, cres.codegen)
        body = serialize.dumps(cres._reduce())
        failures = []
        for folder in folders():
            try:
                _write(folder / name, _checksum(name, body) + body)
            except OSError as error:
                failures.append(f"{folder}: {error.strerror}")
            else:
                self._prune(folder)
                return
        _problems[
            f"the compile cache cannot be written ({'; '.join(failures)}), so every start "
            "compiles; set ONWING_CACHE to a folder that can"
        ] = None

    def _prune(self, folder: Path) -> None:
        with contextlib.suppress(OSError):  # another process may be pruning too
            files = sorted(folder.glob(f"{self._name}-*"), key=lambda path: path.stat().st_mtime)
            for path in files[:-KEPT]:
                path.unlink()


def _checksum(name: str, body: bytes) -> bytes:
    return hashlib.sha256(name.encode() + body).digest()


def _write(path: Path, data: bytes) -> None:
    """Whole or not at all, even while other processes write the same file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except FileNotFoundError:
        pass  # pruned by another process that saved this kernel
    finally:
        draft.unlink(missing_ok=True)
