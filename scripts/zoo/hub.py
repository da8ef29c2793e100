"""Downloads the published files that `make slow` and `make bench` use as they are, once."""

import shutil

from huggingface_hub import hf_hub_download

from zoo import CACHE

# By the name in the cache: the repository, and the file in it.
FILES = {
    "minilm.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_quantized.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
}


def main() -> None:
    folder = CACHE / "hub"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (repository, file) in FILES.items():
        if not (folder / name).exists():
            partial = folder / f"{name}.partial"
            shutil.copyfile(hf_hub_download(repository, file), partial)
            partial.replace(folder / name)


if __name__ == "__main__":
    main()
