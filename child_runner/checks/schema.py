"""`output_schema`. jsonschema is slow to import, and few tasks need it."""

import itertools
import re
from typing import Any

import msgspec

_FENCE = re.compile(r"^[ \t]*```[\w-]*[ \t]*\r?$", re.MULTILINE)


def fault_in(schema: dict[str, Any]) -> str | None:
    """Why the schema cannot be used, if it cannot."""
    import jsonschema
    import referencing.exceptions
    import referencing.jsonschema

    def follow_references(resource: Any, resolver: Any) -> None:
        if isinstance(resource.contents, dict):
            for keyword in resource.contents.keys() & {"$ref", "$dynamicRef"}:
                resolver.lookup(resource.contents[keyword])
        for inner in resource.subresources():
            follow_references(inner, resolver.in_subresource(inner))

    try:
        if msgspec.json.decode(msgspec.json.encode(schema)) != schema:
            return "it holds something that JSON cannot, such as a date or a key that is not text. Quote it"
        jsonschema.validators.validator_for(schema).check_schema(schema)
        root = referencing.Resource.from_contents(schema, referencing.jsonschema.DRAFT202012)
        follow_references(root, referencing.Registry().resolver_with_root(root))
    except jsonschema.SchemaError as error:
        return f"{error.message} (at {error.json_path})"
    except referencing.exceptions.Unresolvable as error:
        return f"the reference {error.ref!r} does not point inside it, and none is fetched"
    except (RecursionError, TypeError, ValueError, AttributeError) as error:
        return str(error)
    return None


def parse(text: str, schema: dict[str, Any]) -> Any:
    """The value in a report, bare or in its last code fence. Raises ValueError with what is wrong."""
    import jsonschema
    import referencing

    fenced = _FENCE.split(text)[1::2]
    try:
        value = msgspec.json.decode(fenced[-1] if fenced else text.strip().removeprefix("```json").strip("`"))
        msgspec.msgpack.encode(value)
        # With a registry of its own, the validator fetches nothing.
        validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        errors = list(itertools.islice(validator.iter_errors(value), 5))
    except (msgspec.DecodeError, OverflowError, RecursionError) as error:
        raise ValueError(f"it is not usable JSON: {error}") from error
    if errors:
        raise ValueError("; ".join(f"{error.json_path}: {error.message[-300:]}" for error in errors))
    return value
