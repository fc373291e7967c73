"""A spec and an agent in the working folder."""

import json
import textwrap
from pathlib import Path

import yaml

_PRELUDE = """
import collections, json, os, pathlib, time
from ciagent.models import LLMCall, Span, ToolCall, Trace

calls = collections.Counter()

def nth(query):
    calls[query] += 1
    return calls[query]

def traced(answer, *tools, tokens=None, cost=0.0):
    used = [ToolCall(tool_name=name, arguments={"q": "x"}, result=result) for name, result in tools]
    models = [LLMCall(tokens_in=tokens, tokens_out=1, cost_usd=cost)] if tokens else []
    return Trace(spans=[Span(name="a", tool_calls=used, llm_calls=models, output_data=answer)])

def scripted(query):
    plan = json.loads(pathlib.Path("plan.json").read_text())[query]
    step = plan[(nth(query) - 1) % len(plan)]
    if step == "crash":
        raise RuntimeError("the agent broke")
    return step if isinstance(step, str) else traced(step[0], *step[1], **(step[2:] or [{}])[0])
"""


def project(queries, code="answer = scripted", **fields):
    Path("shop.py").write_text(_PRELUDE + textwrap.dedent(code), encoding="utf-8")
    spec = {"agent": "shop", "adapter": "shop:answer", **fields, "queries": queries}
    text = yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)
    Path("ciagent_spec.yaml").write_text(f"# Our suite\n{text}", encoding="utf-8")


def plan(**steps):
    """What `scripted` does on each call for a query: text, "crash" or [text, tools, usage]."""
    Path("plan.json").write_text(json.dumps(steps))


def says(query, fact="30 days", **more):
    return {"query": query, "correctness": {"facts": [fact]}, **more}


def by_query(results):
    return {result["query"]: result for result in results}
