"""Published files from the Hugging Face hub, which are downloaded once."""

import os
import shutil
import urllib.request
from pathlib import Path

CACHE = Path(os.environ.get("TWITE_CACHE") or Path(__file__).resolve().parents[2] / "build/cache")
TIMEOUT_SECONDS = 300


def download(repository: str, file: str, name: str) -> Path:
    """The path of a repository's file, which the cache keeps as `name`."""
    path = CACHE / "hub" / name
    if not path.exists():
        endpoint = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        partial = path.with_name(f"{name}.partial")
        path.parent.mkdir(parents=True, exist_ok=True)
        url = f"{endpoint}/{repository}/resolve/main/{file}"
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply:
            size = reply.headers["Content-Length"]
            with partial.open("wb") as out:
                shutil.copyfileobj(reply, out)
        if size is not None and partial.stat().st_size != int(size):
            raise OSError(f"{url} was cut short")
        partial.replace(path)
    return path


def minilm() -> Path:
    return download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "minilm.onnx")


if __name__ == "__main__":
    minilm()
