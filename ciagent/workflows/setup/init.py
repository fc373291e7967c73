"""`ciagent init`: writes a first spec, an adapter that calls the agent, and the CI workflow."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ciagent.core.errors import CiagentError
from ciagent.core.spec.load import SpecFile, load_spec_file, unwritten_spec, usual_spec_path
from ciagent.core.spec.schema import Spec, question_key
from ciagent.core.usercode.loading import find_reference
from ciagent.mine.kb import KnowledgeBase, read_kb, usual_kb
from ciagent.workflows.setup import ci_files
from ciagent.workflows.setup.interpreter import project_python, venv_of
from ciagent.workflows.setup.questions import Entry, draft_questions, read_questions
from ciagent.workflows.setup.scaffold import NewFile, Scaffold, write_files
from ciagent.workflows.setup.scan import MAX_FILES, scan_code
from ciagent.workflows.setup.template import render_template

_ADAPTER = "ciagent_adapter"
_MAX_DRAFTS = 20
_MAX_TODOS = 5
ENDPOINTS = {
    "chat_completions": {"url": "http://localhost:8000/v1/chat/completions"},
    "a2a": {"url": "http://localhost:9999", "protocol": "a2a"},
}


@dataclass(frozen=True, kw_only=True)
class InitOptions:
    agent_type: str = "custom"
    adapter: str | None = None
    kb_path: Path | None = None
    golden_file: Path | None = None
    generate: bool = False
    mock: bool = False
    hook: bool = False
    force: bool = False


@dataclass
class _SpecDraft:
    head: dict[str, Any]
    queries: list[Entry] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def init(options: InitOptions) -> Scaffold:
    """Sets up the working folder. Any error about the options comes before a file is written."""
    if options.adapter and options.agent_type != "custom":
        raise CiagentError(
            f"--adapter is for a Python agent, not for {options.agent_type}",
            hint="Leave out --adapter or --agent-type.",
        )
    spec_path, repository = usual_spec_path(), ci_files.find_repository()
    python = project_python(Path(), repository.root)
    if spec_path.exists() and not options.force:
        draft, files = _SpecDraft({}, notes=_unused(options)), [NewFile(spec_path, b"")]
        spec_file = _existing_spec(spec_path)
    else:
        draft = _draft(options, python)
        files = _spec_files(draft, spec_path)
        spec_file = unwritten_spec(spec_path, draft.head)
    workflow = ci_files.workflow(repository, spec_file, mock=options.mock)
    hooks = [ci_files.hook(repository, spec_file, mock=options.mock)] if options.hook else []
    scaffold = write_files([*files, workflow, *hooks], force=options.force)
    scaffold.notes[:0] = [*draft.notes, *_python_notes(spec_file.spec, python)]
    if scaffold.files[len(files)].result != "kept" and not ci_files.install_source():
        scaffold.notes.append(
            f"For the workflow, set the repository variable {ci_files.SOURCE_VARIABLE} "
            "to ciagent's address: git+https://…"
        )
    scaffold.next_steps = _next_steps(draft)
    return scaffold


def default_agent_name() -> str:
    return Path.cwd().name.strip() or "my-agent"


def _existing_spec(path: Path) -> SpecFile:
    """A spec that cannot be read gets the usual workflow. `validate` explains its mistakes."""
    try:
        return load_spec_file(path, may_be_empty=True)
    except CiagentError:
        return SpecFile(path, Spec.model_construct(agent=default_agent_name()))


def _python_notes(spec: Spec, found: str | None) -> list[str]:
    if not (spec.adapter or spec.conversation_adapter):
        return []
    if not spec.python:
        advice = f"Add `python: {found}` to the spec, to run the agent in its own environment."
        return [advice] if found else []
    if "/" not in spec.python:
        return [f"The agent runs under the {spec.python} on PATH: activate its environment first."]
    if venv_of(spec.python):
        return [f"The agent runs under {spec.python}, where ciagent need not be installed."]
    return [
        f"The spec's `python`, {spec.python}, may not exist in CI. Write a relative path such as "
        ".venv/bin/python, or python3 for the active environment."
    ]


def _unused(options: InitOptions) -> list[str]:
    """Notes about the flags that have no effect, because they only apply to a new spec."""
    given = {
        "--agent-type": options.agent_type != "custom",
        "--adapter": options.adapter,
        "--generate": options.generate,
        "--kb": options.kb_path,
        "--golden-file": options.golden_file,
    }
    flags = ", ".join(flag for flag, value in given.items() if value)
    notes = [f"Not used, since there is a spec already: {flags}."] if flags else []
    if options.golden_file:
        notes.append("`ciagent bootstrap --queries FILE` adds questions to a spec.")
    return notes


def _draft(options: InitOptions, python: str | None) -> _SpecDraft:
    draft = _SpecDraft({"agent": default_agent_name()})
    if options.agent_type in ENDPOINTS:
        draft.head["endpoint"] = ENDPOINTS[options.agent_type]
    elif python:
        draft.head["python"] = python
    if options.adapter:
        find_reference(options.adapter, [Path()], "--adapter module:function")
        draft.head["adapter"] = options.adapter
    if options.golden_file:
        draft.queries = read_questions(options.golden_file)
    if options.generate:
        _read_code(draft)
    if not {"adapter", "conversation_adapter", "endpoint"} & {*draft.head}:
        draft.head["conversation_adapter"] = f"{_ADAPTER}:chat"
    _read_kb(draft, options)
    return draft


def _read_code(draft: _SpecDraft) -> None:
    scan = scan_code(Path())
    draft.tools = scan.tools
    found = [e for e in scan.entry_points if not e.reference.startswith(f"{_ADAPTER}:")]
    is_named = "adapter" in draft.head or "endpoint" in draft.head
    if found and not is_named:
        best, others = found[0], [entry.reference for entry in found[1:4]]
        key = "conversation_adapter" if best.takes_messages or best.is_class else "adapter"
        draft.head[key] = best.reference
        also = f" It could also be {', '.join(others)}." if others else ""
        draft.notes.append(f"The agent seems to be {best.reference}.{also}")
    elif not is_named:
        draft.notes.append("No function in the code looks like an agent's entry point.")
    if scan.retriever:
        draft.head["defaults"] = {"retrieval": {"tool": scan.retriever, "forbid_empty": True}}
    if scan.unread:
        listed = ", ".join(scan.unread[:3])
        draft.notes.append(f"Python files that could not be read: {len(scan.unread)} ({listed}).")
    if scan.is_partial:
        draft.notes.append(f"Only the first {MAX_FILES:,} Python files were read.")


def _read_kb(draft: _SpecDraft, options: InitOptions) -> None:
    path = options.kb_path or usual_kb(Path())
    if path is None:
        if options.generate:
            draft.notes.append("No knowledge base was found. Name its folder with --kb.")
        if draft.queries:
            draft.notes.append("Nothing checks these answers until `ciagent mine-checks --kb DIR`.")
        return
    draft.head["kb"] = Path(os.path.relpath(path)).as_posix()
    if not (options.generate or options.kb_path or draft.queries):
        return
    kb = read_kb(path)
    asked = {question_key(entry["query"]) for entry in draft.queries}
    drafts = draft_questions(kb) if options.generate else []
    drafts = [entry for entry in drafts if question_key(entry["query"]) not in asked]
    if not (draft.queries or drafts):
        return
    _add_checks([*draft.queries, *drafts], kb)
    # A drafted question that nothing checks would only look like a test.
    draft.queries += [entry for entry in drafts if "correctness" in entry][:_MAX_DRAFTS]
    draft.queries += [entry for entry in drafts if entry["query"].startswith("TODO")][:_MAX_TODOS]
    checked = sum("correctness" in entry for entry in draft.queries)
    draft.notes.append(f"Queries with a check mined from {path}: {checked}. Please review them.")


def _add_checks(entries: list[Entry], kb: KnowledgeBase) -> None:
    from ciagent.mine import Standing, mine_spec

    spec = Spec.model_validate({"agent": "draft", "queries": entries})
    for mined, candidate in mine_spec(SpecFile(usual_spec_path(), spec), kb).new(
        Standing.VALIDATED
    ):
        checks = entries[mined.position].setdefault("correctness", {"facts": []})
        checks["facts"].append(candidate.check.model_dump(exclude_none=True))


def _spec_files(draft: _SpecDraft, spec_path: Path) -> list[NewFile]:
    spec = render_template(
        "spec.yaml",
        head=draft.head,
        tools=draft.tools,
        queries=draft.queries,
        starters=not any("correctness" in entry for entry in draft.queries),
        scenarios="adapter" not in draft.head,
    )
    files = [NewFile(spec_path, spec, "what to ask, and what must hold")]
    if _has_blank_adapter(draft):
        files.append(
            NewFile(Path(f"{_ADAPTER}.py"), render_template(f"{_ADAPTER}.py"), "calls your agent")
        )
    return files


def _has_blank_adapter(draft: _SpecDraft) -> bool:
    return draft.head.get("conversation_adapter") == f"{_ADAPTER}:chat"


def _next_steps(draft: _SpecDraft) -> list[str]:
    steps = ["ciagent test --mock"]
    if _has_blank_adapter(draft):
        steps.append(f"Call your agent in {_ADAPTER}.py")
    elif "endpoint" in draft.head:
        steps.append("Set endpoint.url in the spec")
    if draft.head:
        steps.append("Add questions that your users ask to the spec, in place of its TODOs")
    steps += ["ciagent mine-checks"] * ("kb" in draft.head)
    return [*steps, "ciagent doctor", "ciagent test --runs 3"]
