from importlib.util import find_spec

import pytest

_NEEDS = {"src/*/onnx*.py": "onnxruntime", "src/*/gpu*.py": "cupy", "src/*/river": "river", "docs/river.md": "river"}
collect_ignore_glob = [files for files, package in _NEEDS.items() if not find_spec(package)]


@pytest.fixture(autouse=True)
def _examples_write_to_a_scratch_folder(request, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))
