"""The commands that the MCP server offers, and the flags that a caller may set on each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class McpTool:
    command: str
    description: str
    flags: str
    """The names of the tool's arguments, separated by spaces."""
    positional: str | None = None
    """The name that the command's own argument gets."""
    always: tuple[str, ...] = ()
    free_flag: str | None = None
    """The flag that makes the command free. It is on unless the caller allows spending."""
    may_spend: bool = False
    read_only: bool = False


POSITIONALS = {
    "paths": "Files, folders or patterns.",
    "run_ids": "Runs' ids or imported datasets' names. By default the latest run.",
    "query": "In DuckDB's SQL.",
    "stage_id": "An id from ciagent_stage_list, or its end.",
    "golden": "The path or name of an xfail golden.",
    "source": "A staged failure's id, a golden's path or a stored trace's id.",
    "file": "The world's file.",
}
_STAGED = "config store staged_dir"
TOOLS = {
    "ciagent_test": McpTool(
        "test",
        "Run the spec's queries. With runs of 2 or more, each flip gets its source. A mock run "
        "tries the spec and tests no agent. rescore grades a stored run, and is free by default.",
        "config store runs quorum tags workers baseline_dir fail_on_flaky flaky_sources rescore",
        free_flag="mock",
        may_spend=True,
    ),
    "ciagent_simulate": McpTool(
        "simulate",
        "Hold the spec's conversations, or replay recorded ones. A mock run tests no agent. "
        "A live run needs max_cost.",
        "config store runs quorum scenario tags workers max_cost record record_dir replay world",
        free_flag="mock",
        may_spend=True,
    ),
    "ciagent_validate": McpTool("validate", "Check the spec.", "config", read_only=True),
    "ciagent_import": McpTool(
        "import",
        "Read trace exports or tables of results into the store. With golden, also turn them into "
        "goldens and queries.",
        "config store column dataset pass_at pass_below redact dry_run golden where limit version "
        "force_save",
        positional="paths",
        always=("--yes",),
    ),
    "ciagent_mine_checks": McpTool(
        "mine-checks",
        "Mine fact checks from a knowledge base, without a model. Only yes writes the validated "
        "ones into the spec.",
        "config store kb dry_run facts check traces yes",
    ),
    "ciagent_judge_audit": McpTool(
        "judge-audit",
        "Say whether a judge can be believed. Offline, it reads stored verdicts and is free.",
        "config store judge rubric repeats plant dataset answers labels label_name sample by "
        "require max_cost",
        always=("--yes",),
        free_flag="offline",
        may_spend=True,
    ),
    "ciagent_stability": McpTool(
        "stability",
        "The flips in stored runs, with their sources.",
        "store dataset last",
        positional="run_ids",
        read_only=True,
    ),
    "ciagent_diff": McpTool(
        "diff",
        "Compare two stored runs or versions of the goldens, and say whether it is noise.",
        "config store baseline compare query baseline_dir",
        read_only=True,
    ),
    "ciagent_sql": McpTool(
        "sql",
        "One read-only DuckDB query on the store, which can read no file. SHOW TABLES lists the "
        "views, such as traces, spans, judgments, labels, runs, attempts and outcomes.",
        "store",
        positional="query",
        read_only=True,
    ),
    "ciagent_stage_list": McpTool(
        "stage list", "The staged failures.", f"{_STAGED} agent classification", read_only=True
    ),
    "ciagent_stage_show": McpTool(
        "stage show", "One staged failure.", _STAGED, positional="stage_id", read_only=True
    ),
    "ciagent_stage_verify": McpTool(
        "stage verify",
        "Run a staged failure again, to classify it. A mock run tests no agent.",
        f"{_STAGED} runs reroll world workers",
        positional="stage_id",
        always=("--yes",),
        free_flag="mock",
        may_spend=True,
    ),
    "ciagent_stage_drop": McpTool(
        "stage drop",
        "Take failures off the staged list.",
        f"{_STAGED} held all agent",
        positional="stage_id",
        always=("--yes",),
    ),
    "ciagent_promote": McpTool(
        "promote",
        "Turn a staged failure or a stored trace into a golden. If only a judge can say that it "
        "fails, this needs allow_live.",
        f"{_STAGED} xfail force baseline_dir fact expected_in_answer not_in_answer forbidden_tool "
        "freeze world",
        positional="stage_id",
        may_spend=True,
    ),
    "ciagent_flip": McpTool(
        "promote",
        "Turn an xfail golden whose bug is fixed into a gate.",
        f"{_STAGED} baseline_dir",
        positional="golden",
        always=("--flip", "--yes"),
    ),
    "ciagent_world_freeze": McpTool(
        "world freeze",
        "Freeze the tool traffic of a staged failure, a golden or a trace.",
        f"{_STAGED} output tools allow_gaps force_redact",
        positional="source",
    ),
    "ciagent_world_show": McpTool(
        "world show", "A world's tools and fixtures.", "", positional="file", read_only=True
    ),
    "ciagent_world_mutate": McpTool(
        "world mutate",
        "Write a changed copy of a world.",
        "op tools fixture payload_id payload payload_file error_text rewrite output",
        positional="file",
    ),
    "ciagent_world_operators": McpTool(
        "world operators", "The mutations and their payloads.", "", read_only=True
    ),
}
