from ciagent.core.span_content import find_content

__all__ = ["find_content"]
