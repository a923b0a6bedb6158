"""Finds a model's weights, and keeps one quantised copy of them. Runs in the engine's process."""

import hashlib
import io
import re
import shutil
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mistralrs
from filelock import FileLock
from huggingface_hub import constants, snapshot_download
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from tqdm import tqdm  # type: ignore[import-untyped]

from tukang.errors import ModelError


def quantised_folder(source: str, quantisation: str, cache: Path) -> Path:
    """Where the copy belongs. A folder whose files change gets a new one."""
    identity = [source]
    if Path(source).is_dir():
        files = sorted(file for file in Path(source).iterdir() if file.is_file())
        identity += [f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files]
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
    return cache / re.sub(r"[^\w.]+", "-", f"{Path(source).name[:80]}-{quantisation}-{digest}")


def quantise(source: str, quantisation: str, target: Path, report: Callable[[str], None]) -> None:
    """Create `target`, whole or not at all."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if target.exists():
            return
        weights = Path(source) if Path(source).is_absolute() else _download(source, report)
        for pattern in ("config.json", "tokenizer.json", "*.safetensors"):
            if not any(weights.glob(pattern)):
                raise ModelError(f"{source} is not a model folder: it has no {pattern}.", "bad_request")
        report(f"Quantising it, which takes a minute or two and is done once, into {target}")
        partial = Path(f"{target}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        # Left to choose, the engine widens the weights to 32 bits first, and needs half as much memory again.
        which: Any = mistralrs.Which.Plain(
            str(weights), write_uqff=str(partial / "model.uqff"), dtype=mistralrs.ModelDType.BF16
        )
        mistralrs.Runner(which, in_situ_quant=quantisation, token_source="none")
        for name in ("tokenizer_config.json", "chat_template.jinja"):
            if (weights / name).exists():
                shutil.copyfile(weights / name, partial / name)
        partial.rename(target)


def _download(repository: str, report: Callable[[str], None]) -> Path:
    class Meter(tqdm):  # type: ignore[misc]
        """Reports each half gigabyte, in place of a bar."""

        reported = -1

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"file": io.StringIO(), "disable": False})

        def display(self, *_: Any, **__: Any) -> None:
            if self.unit == "B" and self.total and (step := self.n // 500_000_000) > Meter.reported:
                Meter.reported = step
                report(f"Downloading {repository}: {self.n / 1e9:.1f} GB so far.")

    Meter.set_lock(threading.RLock())  # tqdm's own is a semaphore, which an abrupt exit would leak.
    # Behind slow mirrors people set this to years, which the HTTP client's wait cannot count.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        wanted = ["*.json", "*.jinja", "*.safetensors"]
        return Path(
            snapshot_download(repository, allow_patterns=wanted, ignore_patterns=["*/*"], tqdm_class=Meter)
        )
    except RepositoryNotFoundError, HFValidationError:
        raise ModelError(
            f"{repository!r} is neither a folder nor a model on Hugging Face. Check the spelling; "
            "for a private or gated model, set HF_TOKEN.",
            "bad_request",
        ) from None
    except OSError as error:
        raise ModelError(
            f"{repository!r} is not a folder, and could not be downloaded from Hugging Face. "
            f"Check the name and the connection. {error.__cause__ or error}"
        ) from None
