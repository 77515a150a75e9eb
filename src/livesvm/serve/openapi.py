"""Adds to FastAPI's description what it cannot see: bodies that are files, and the columns of the model."""

from copy import deepcopy
from typing import Any

import pandas as pd

from livesvm.serve.queries import FileOptions, LearningFile, PredictingFile, SuggestingFile
from livesvm.serve.service import Records
from livesvm.serve.uploads import CSV, XLSX

Document = dict[str, Any]

_FILE_QUERIES: dict[str, type[FileOptions]] = {
    "/predict": PredictingFile,
    "/suggest": SuggestingFile,
    "/learn": LearningFile,
    "/update": LearningFile,
}
_CSV_ANSWERS = (("/predict", "post"), ("/suggest", "post"), ("/rows", "get"))
_JSON_TYPES = {"number": ["number", "string", "null"], "date": ["string", "number", "null"]}
_ANY_CELL = ["string", "number", "boolean", "null"]
_ROLES = {"id": "The row's id", "time": "The time", "group": "The group", "input": "An input", "target": "A result"}


def described(routes: Document, columns: Records | None) -> Document:
    """`columns` is None for a caller who may not see them."""
    document = deepcopy(routes)
    for path, query in _FILE_QUERIES.items():
        _add_files(document["paths"][path]["post"], query)
    for path, method in _CSV_ANSWERS:
        document["paths"][path][method]["responses"]["200"]["content"][CSV] = {"schema": {"type": "string"}}
    if columns is not None:
        _add_columns(document, columns)
    return document


def _add_files(operation: Document, query: type[FileOptions]) -> None:
    content = operation["requestBody"]["content"]
    content[CSV] = {"schema": {"type": "string"}}
    content[XLSX] = {"schema": {"type": "string", "format": "binary"}}
    operation["parameters"] = [
        {"name": name, "in": "query", "description": "Only with a file as the body.", "schema": _when_given(schema)}
        for name, schema in query.model_json_schema()["properties"].items()
    ]


def _when_given(schema: Document) -> Document:
    """Without its null and its default, which Swagger UI would send along with a JSON body."""
    given = schema.get("anyOf", [schema])[0]
    return {name: value for name, value in given.items() if name not in ("default", "title")}


def _add_columns(document: Document, columns: Records) -> None:
    keys = [each for each in columns if each["role"] in ("id", "time")]
    inputs = [each for each in columns if each["is_input"] or each in keys]
    targets = [each for each in columns if each["role"] == "target"]
    schemas = document["components"]["schemas"]
    schemas["InputRow"] = _row(inputs) | {"required": [each["name"] for each in inputs if each["is_input"]]}
    schemas["Row"] = _row(columns)
    schemas["LabRow"] = _row(keys + targets)
    _set_items(schemas["Predicting"]["properties"]["rows"], "InputRow")
    _set_items(schemas["Suggesting"]["properties"]["rows"], "InputRow")
    _set_items(schemas["Learning"]["properties"]["rows"], "Row")
    _set_items(schemas["Learning"]["properties"]["lab"], "LabRow")

    _set_examples(document, "/predict", _example(inputs), {"log": False})
    for path in "/learn", "/update":
        _set_examples(document, path, _example(inputs + targets), {"dry_run": True})
    aims = [f"{each['name']}={each['typical']}" for each in targets if each["kind"] == "number"]
    numbers = [each["name"] for each in inputs if each["role"] == "input" and each["kind"] == "number"]
    _set_examples(document, "/suggest", _example(inputs), {"aim": aims[:1], "vary": numbers[:1]})


def _row(columns: Records) -> Document:
    return {"type": "object", "properties": {each["name"]: _cell(each) for each in columns}}


def _cell(column: dict[str, Any]) -> Document:
    """A description is shown as Markdown, so the plant's own text goes only in the examples."""
    words = f"{_ROLES[column['role']]}: {column['kind']}."
    if column["kind"] == "number" and column["low"] is not None:
        words += f" Usually {column['low']:g} to {column['high']:g}."
    examples = column["categories"] or [_example_cell(column)]
    return {"type": _JSON_TYPES.get(column["kind"], _ANY_CELL), "description": words, "examples": examples}


def _example(columns: Records) -> dict[str, Any]:
    return {each["name"]: _example_cell(each) for each in columns}


def _example_cell(column: dict[str, Any]) -> Any:
    return "example" if column["role"] == "id" else column["typical"]


def _set_items(rows: Document, schema_name: str) -> None:
    rows.get("anyOf", [rows])[0]["items"] = {"$ref": f"#/components/schemas/{schema_name}"}


def _set_examples(document: Document, path: str, row: dict[str, Any], options: dict[str, Any]) -> None:
    """Trying one must store nothing. CSV has no place for the options that see to that, so it gets only a header."""
    content = document["paths"][path]["post"]["requestBody"]["content"]
    content["application/json"]["example"] = {"rows": [row]} | options
    content[CSV]["example"] = pd.DataFrame(columns=list(row)).to_csv(index=False, lineterminator="\n")
