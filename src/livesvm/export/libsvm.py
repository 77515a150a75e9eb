"""LIBSVM's model file, with svm-scale's range file and a map of labels and features beside it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from livesvm._files import replacing
from livesvm.export.portable import Portable
from livesvm.export.scaling import unscaled
from livesvm.table.fitted import FittedTarget

_KERNEL_NAMES = {"linear": "linear", "poly": "polynomial", "rbf": "rbf", "sigmoid": "sigmoid"}
_SCALED_ENDS = np.array([[-1.0], [1.0]])


def write_libsvm(part: Portable, path: Path) -> list[Path]:
    part.require_kernel(_KERNEL_NAMES, "libsvm")
    # LIBSVM's labels are C integers. Others are numbered, and the map gives their names.
    are_integers = all(
        type(each) in (int, float) and each == int(each) and abs(each) < 2**31 for each in part.classes or ()
    )
    labels = [int(each) if are_integers else at for at, each in enumerate(part.classes or ())]
    legend: dict[str, object] = {"labels": dict(zip(labels, part.classes or (), strict=True))}
    files = {path: _model_lines(part, labels)}
    if part.inputs is not None:
        names = [*part.inputs.numbers, *({"column": name, "equals": value} for name, value in part.inputs.indicators)]
        legend |= {"target": part.name, "features": dict(enumerate(names, 1))}
        files[Path(f"{path}.range")] = _range_lines(_table_ranges(part.inputs))
    elif part.scalings:
        files[Path(f"{path}.range")] = _range_lines(_pipeline_ranges(part))
    files[Path(f"{path}.json")] = iter([json.dumps(legend, indent=2, ensure_ascii=False)])
    for name, lines in files.items():
        with replacing(name) as file:
            file.writelines(f"{line}\n".encode() for line in lines)
    return list(files)


def _spaced(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.17g}" for number in numbers)


def _model_lines(part: Portable, labels: list[int]) -> Iterator[str]:
    estimator = part.estimator
    kernel = estimator.kernel_
    yield f"svm_type {'c_svc' if labels else 'one_class' if part.is_one_class else 'epsilon_svr'}"
    yield f"kernel_type {_KERNEL_NAMES[kernel.name]}"
    yield from (f"degree {kernel.degree}", f"gamma {kernel.gamma:.17g}", f"coef0 {kernel.coef0:.17g}")
    yield from (f"nr_class {len(labels) or 2}", f"total_sv {part.coefs.shape[1]}", f"rho {_spaced(-part.intercepts)}")
    if labels:
        yield from (f"label {_spaced(labels)}", f"nr_sv {_spaced(estimator.n_support_)}")
    yield "SV"
    vectors = sparse.csr_matrix(estimator.support_vectors_)
    for coefs, start, stop in zip(part.coefs.T, vectors.indptr, vectors.indptr[1:], strict=False):
        entries = zip(vectors.indices[start:stop], vectors.data[start:stop], strict=True)
        yield " ".join([_spaced(coefs), *(f"{column + 1}:{value:.17g}" for column, value in entries)]) + " "


def _table_ranges(inputs: FittedTarget) -> list[list[float]]:
    return inputs.scale.restore(_SCALED_ENDS).T.tolist() + [[-1, 1]] * len(inputs.indicators)


def _pipeline_ranges(part: Portable) -> list[list[float]]:
    for scaling in part.scalings:
        if scaling.fill is not None or scaling.limits is not None:
            raise ValueError(
                f"The step {scaling.step!r} fills or clips values, which svm-scale cannot. Export as onnx."
            )
    return unscaled(_SCALED_ENDS.repeat(part.estimator.n_features_in_, axis=1), part.scalings).T.tolist()


def _range_lines(ranges: list[list[float]]) -> Iterator[str]:
    """svm-scale maps each range onto [−1, 1], and leaves out a feature whose range is empty."""
    yield from ("x", "-1 1")
    yield from (f"{number} {_spaced(each)}" for number, each in enumerate(ranges, 1))
