"""Loads model files whose contents were changed and whose checksums were made to match, under a memory cap.

Each must open or be a ModelFileError. It prints how many were refused.
"""

import json
import os
import resource
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

from livesvm import ModelFileError, load
from livesvm.persist.container import checksum
from tests.fixture_models import FOLDER, kept_files

ODD = [2**31 - 1, 2**40, 2**62, 10**30, -1, 0, 1e308, "x", None, [], {"array": "0"}, {"strings": ["x"]}]
ODD += [{"float": "inf"}, {"float": "nan"}]


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        if not (isinstance(value[key], list) and len(value[key]) > 40):
            yield from places(value[key])


def forged(tensors, random):
    tensors = {name: each for name, each in tensors.items() if name != "livesvm.sha256"}
    if random.random() < 0.6:
        header = json.loads(tensors["livesvm.json"].tobytes())
        owner, key = (found := list(places(header)))[random.integers(len(found))]
        owner[key] = ODD[random.integers(len(ODD))]
        tensors["livesvm.json"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    else:
        array = tensors[name := random.choice([each for each in tensors if each.isdigit()])]
        shapes = [(0, 2**40), (2**40, 0), (1,), (*array.shape, 1)]
        choices = [np.zeros(shape, array.dtype) for shape in shapes] + [array[:-1], np.full(array.shape, 2**40)]
        tensors[name] = choices[random.integers(len(choices))]
    return tensors | {"livesvm.sha256": np.frombuffer(checksum(tensors), np.uint8)}


def main(path):
    originals = [*kept_files(), FOLDER / "format-1" / "table.lsvm"]
    random = np.random.default_rng(0)
    refused = 0
    for each in originals:
        load(each)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + 2**29, in_use + 2**29))
    for number in range(2 * int(os.environ.get("LIVESVM_FUZZ", 400))):
        original = originals[number % len(originals)]
        print(number, original.name, flush=True)
        safetensors.numpy.save_file(forged(safetensors.numpy.load_file(original), random), path)
        try:
            load(path)
        except ModelFileError:
            refused += 1
    print(refused)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "forged.lsvm")
