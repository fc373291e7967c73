"""Lists the files that a spec names, so that callers can keep them inside a project."""

from collections.abc import Iterator

_FILES = ("prompt_file", "context_file", "custom_metrics_file_paths")
_CODE = ("adapter", "runner", "conversation_adapter", "conversation_runner", "tools")
_JUDGE_CODE = "python:"


def named_files(node: object, also: tuple[str, ...] = (), key: object = None) -> Iterator[str]:
    """Yields the files that a run loads, and the values of the keys in `also`.

    `node` is the spec's data. Dotted module names are left out, since Python finds those itself.
    """
    if isinstance(node, dict):
        for name, value in node.items():
            yield from named_files(value, also, name)
    elif isinstance(node, list | tuple):
        for value in node:
            yield from named_files(value, also, key)
    elif isinstance(node, str) and key in (*_FILES, *also):
        yield node
    elif isinstance(node, str) and (key in _CODE or node.startswith(_JUDGE_CODE)):
        module = node.removeprefix(_JUDGE_CODE).rpartition(":")[0]
        yield from [module] * module.endswith(".py")
