"""The OpenAPI description of the service, for the model that it has loaded."""

from typing import Any

from ememe.version import __version__
from ememe.web.limits import IDLE_SECONDS, MAX_MESSAGE_BYTES, Limits
from ememe.web.service.options import STREAM_OPTIONS, UPLOAD_OPTIONS, Option
from ememe.web.service.streams import END
from ememe.web.service.uploads import NOTES_HEADER

Json = dict[str, Any]
_TEXT = {"type": "string"}
_NUMBER = {"type": "number"}
_INTEGER = {"type": "integer"}
_TEXT_OR_NULL = {"type": ["string", "null"]}
_NUMBER_OR_NULL = {"type": ["number", "null"]}


def describe_service(classes: list[str], targets: list[str], limits: Limits, needs_token: bool) -> Json:
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "ememe",
            "version": __version__,
            "description": "Emotion in speech: how it sounds to a model, not what a person feels.",
        },
        "security": [{"token": []}] if needs_token else [],
        "paths": {"/health": {"get": _health()}, "/predict": {"post": _predict(limits)}, "/stream": {"get": _stream()}},
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {
                "Result": _result(classes, targets),
                "SummaryRow": _summary_row(classes, targets),
                "Error": _object({"error": _TEXT}),
            },
        },
    }


def _health() -> Json:
    limits = _object(dict.fromkeys(Limits._fields, _INTEGER))
    model = {"version": _TEXT, "unit": _TEXT, "classes": _array(_TEXT), "targets": _array(_TEXT)}
    load = dict.fromkeys(("cores", "uploads", "streams"), _INTEGER)
    schema = _object({"status": _TEXT, **model, **load, "limits": limits})
    return {
        "operationId": "health",
        "summary": "The model, the limits, and how many uploads and streams there are now",
        "responses": {"200": _response("The service is ready.", schema), **_refusals({})},
    }


def _predict(limits: Limits) -> Json:
    lists = {"results": _array(_reference("Result")), "summary": _array(_reference("SummaryRow"))}
    answer = _response(
        "What `ememe predict` and its `--summary` give.", _object(lists, {"timeline": {"type": "object"}})
    )
    notes = "A JSON list of the command's notes, such as that some seconds are damaged."
    answer["headers"] = {NOTES_HEADER: {"description": notes, "schema": _TEXT}}
    refusals = {
        "400": "The body is no audio, or an option is wrong.",
        "408": f"Nothing arrived for {IDLE_SECONDS} s.",
        "413": f"The file is over {limits.megabytes} MB, or its audio over {limits.seconds} s.",
        "415": "The body is a form, not the file itself.",
        "500": "The decoder or the model failed on this file.",
        "503": f"{limits.waiting} uploads are waiting already.",
    }
    return {
        "operationId": "predict",
        "summary": "Label one recording",
        "parameters": _parameters(UPLOAD_OPTIONS),
        "requestBody": {
            "required": True,
            "description": "An audio or video file.",
            "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
        },
        "responses": {"200": answer, **_refusals(refusals)},
    }


def _stream() -> Json:
    return {
        "operationId": "stream",
        "summary": "Label live audio, over a WebSocket",
        "description": (
            f"Send 16-bit little-endian mono PCM in binary messages of up to {MAX_MESSAGE_BYTES} bytes. Each `Result`"
            f" comes as a text message when its unit ends. Send the text `{END}` to get the last ones; the server then"
            " closes with code 1000. A refusal is an `Error` message, and then code 1008, or 1013 if there are too"
            " many streams."
        ),
        "parameters": _parameters(STREAM_OPTIONS),
        "responses": {"101": {"description": "The WebSocket is open."}, **_refusals({})},
    }


def _result(classes: list[str], targets: list[str]) -> Json:
    always = {
        "start": _NUMBER | {"description": "Seconds."},
        "end": _NUMBER,
        "label": _TEXT_OR_NULL | {"enum": [*classes, None]},
        "scores": _object(dict.fromkeys(classes, _NUMBER)) | {"description": "Each class's probability."},
    }
    if targets:
        always["values"] = _object(dict.fromkeys(targets, _NUMBER))
    return _object(always, {"file": _TEXT, "speaker": _TEXT, "text": _TEXT, "provisional": {"type": "boolean"}})


def _summary_row(classes: list[str], targets: list[str]) -> Json:
    columns: Json = {"file": _TEXT_OR_NULL, "speaker": _TEXT_OR_NULL, "seconds": _NUMBER}
    columns |= {f"share({name})": _NUMBER_OR_NULL for name in classes}
    columns |= {f"mean({target})": _NUMBER_OR_NULL for target in targets}
    if classes:
        columns["strongest"] = _TEXT_OR_NULL
        columns |= dict.fromkeys(("strongest_start", "strongest_end", "strongest_score"), _NUMBER_OR_NULL)
    return _object(columns)


def _parameters(options: dict[str, Option]) -> list[Json]:
    return [
        {
            "name": name,
            "in": "query",
            "required": option.is_required,
            "description": option.description,
            "schema": {"type": option.type},
        }
        for name, option in options.items()
    ]


def _refusals(own: dict[str, str]) -> Json:
    shared = {
        "401": "The token is missing or wrong.",
        "403": "The caller is another site's page, or names another host.",
    }
    return {code: _response(reason, _reference("Error")) for code, reason in sorted((own | shared).items())}


def _response(description: str, schema: Json) -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _object(required: Json, optional: Json | None = None) -> Json:
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
