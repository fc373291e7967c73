"""The audits that the store can give without asking a judge, each as it was last run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ciagent.audit.collect import JudgeEvidence
from ciagent.audit.flags import SCALE_FLAGS, options_from_flags
from ciagent.audit.history import PastAudit, list_audits
from ciagent.audit.judges import title_of, versioned_name
from ciagent.audit.options import TABLE_LABELS, AuditOptions
from ciagent.audit.selection import GOLDENS, SPEC_ONLY
from ciagent.audit.verdict import Verdict
from ciagent.core.digest import digest
from ciagent.core.spec.load import SpecFile
from ciagent.judge.aligned_file import is_aligned_file
from ciagent.judge.llm import full_name
from ciagent.judge.rubrics import judge_names_of
from ciagent.store import Store
from ciagent.store.audit import ScoreLevel, StoredJudge, stored_judges
from ciagent.store.journal import fold_journals

_MAX_PAST_AUDITS = 500
_FOR_RECORDED_JUDGES = (*SCALE_FLAGS, "label_name", "repeats", "epsilon")
_AUDIT_ONLY = ("plant", "repeats", "epsilon", "level", "answers", "baseline_dir")


@dataclass(frozen=True)
class AuditSubject:
    """One judge on the answers of one dataset."""

    title: str
    dataset: str
    """Empty if the judge rated only the spec's references and the answers planted in them."""
    flags: Mapping[str, Any]
    """The options of `judge-audit`, under the names that `options_from_flags` takes."""
    spec_file: SpecFile | None = None
    last_audit: PastAudit | None = None
    """The latest `judge-audit` of this subject. Its settings are among the `flags`."""
    is_recorded: bool = False
    """True if it reads a judge's stored verdicts, and needs neither its code nor its rubric."""
    has_criteria: bool = False
    """True if it stands for all of a judge's criteria. Each of them follows it in the list."""
    is_version: bool = False
    """True for one stored version of a judge that another subject covers in full."""

    @property
    def judges(self) -> list[str]:
        """What `--judge` is given. It is empty for the spec's judge."""
        return list(self.flags.get("judge", ()))

    @property
    def criterion(self) -> str | None:
        return self.flags.get("criterion")

    @property
    def key(self) -> str:
        return digest([self.judges, self.dataset, *filter(None, [self.criterion])])[:16]

    def is_part_of(self, other: "AuditSubject") -> bool:
        return (self.judges, self.dataset) == (other.judges, other.dataset)

    def for_trend(self, by: str) -> "AuditSubject":
        flags = {name: value for name, value in self.flags.items() if name not in _AUDIT_ONLY}
        return replace(self, flags=flags | {"by": by})

    @property
    def options(self) -> AuditOptions:
        options = options_from_flags(spec_file=self.spec_file, offline=True, **self.flags)
        return replace(options, save=False)

    def command(self, name: str) -> list[str]:
        """The words of the command that prints the same figures."""
        words = ["ciagent", name, "--offline"]
        for option, given in self.flags.items():
            flag = "--" + option.replace("_", "-")
            for value in given if isinstance(given, list) else [given]:
                words += [flag] if value is True else [flag, str(value)]
        return words

    def own_evidence(self, loaded: Sequence[JudgeEvidence]) -> JudgeEvidence:
        """The evidence on the answers. An audit may also hold some on steps and sessions."""
        return next(found for found in loaded if found.judge.level is ScoreLevel.ANSWER)


def list_subjects(store: Store, spec_file: SpecFile | None) -> list[AuditSubject]:
    """The most recently audited come first, and then the spec's judge and the recorded ones."""
    if not store.exists():
        return []
    fold_journals(store)
    with store.read() as db:
        judges = stored_judges(db)
    audits = [
        audit
        for audit in list_audits(store, _MAX_PAST_AUDITS)
        if audit.scope.get("flags") is not None and audit.verdict is not Verdict.ERROR
    ]
    own = [full_name(name) or name for name in (judge_names_of(spec_file) if spec_file else ())]
    asked: dict[str, AuditSubject] = {}
    covered = {(judge.judge_id, name) for judge in _live(judges, own) for name in judge.datasets}
    for audit in audits:
        for subject in _asked_in(audit, own, judges):
            if asked.setdefault(subject.key, subject) is subject:
                identities = (each for judge in audit.judges for each in judge["identities"])
                covered |= {(digest(identity), subject.dataset) for identity in identities}
    for name in sorted({name for judge in _live(judges, own) for name in judge.datasets}):
        subject = AuditSubject(_title_of_specs(own), name, {"dataset": name})
        asked.setdefault(subject.key, subject)
    recorded = [
        replace(subject, is_version=(judge.judge_id, subject.dataset) in covered)
        for judge in judges
        for subject in _recorded(judge, audits)
    ]
    recency = {audit.audit_id: n for n, audit in enumerate(audits)}

    def order(subject: AuditSubject) -> tuple[bool, int]:
        last = subject.last_audit
        return subject.is_version, recency[last.audit_id] if last else len(audits)

    found = sorted([*asked.values(), *recorded], key=order)
    return [replace(subject, spec_file=spec_file) for subject in found]


def _live(judges: Sequence[StoredJudge], names: Sequence[str]) -> list[StoredJudge]:
    return [judge for judge in judges if judge.name in names and not judge.imported]


def _title_of_specs(names: Sequence[str]) -> str:
    return f"{' + '.join(names)} (the spec's)"


def _asked_in(
    audit: PastAudit, own: Sequence[str], judges: Sequence[StoredJudge]
) -> Iterator[AuditSubject]:
    """The judges that an audit could ask. Their stored verdicts are replayed, also planted ones."""
    flags = dict(audit.scope["flags"])
    names = flags.pop("judge", [])
    is_asked = any(judge["identities"] for judge in audit.judges)
    recorded = set(map(versioned_name, judges))
    panels = [
        [name] for name in names if name not in recorded and (is_asked or is_aligned_file(name))
    ]
    if own and not names and (is_asked or any(map(is_aligned_file, own))):
        panels = [[]]
    if all(judge["level"] != ScoreLevel.ANSWER for judge in audit.judges):
        return
    places = {name: {"dataset": name} for name in audit.scope["datasets"]}
    if "answers" in flags:
        places = {Path(flags["answers"]).stem: {}}
    for panel in panels:
        name = (full_name(panel[0]) or panel[0]) if panel else _title_of_specs(own)
        chosen = {"judge": panel} if panel else {}
        settings = _about(flags, {name, flags.get("criterion")})
        title = title_of(name, flags.get("criterion"), ScoreLevel.ANSWER)
        for dataset, place in (
            places or {"" if audit.source == SPEC_ONLY else GOLDENS: {}}
        ).items():
            yield AuditSubject(title, dataset, chosen | place | settings, last_audit=audit)


def _recorded(judge: StoredJudge, audits: Sequence[PastAudit]) -> Iterator[AuditSubject]:
    name = versioned_name(judge)
    for dataset in judge.datasets:
        parts = [p for p in judge.parts if p.level is ScoreLevel.ANSWER and dataset in p.datasets]
        criteria = [part.criterion for part in parts if part.criterion]
        own = [
            audit
            for audit in audits
            if dataset in audit.scope["datasets"]
            and any(each["judge_id"] == judge.judge_id for each in audit.judges)
            and not any(map(is_aligned_file, audit.scope["flags"].get("judge", ())))
        ]
        is_single = len(parts) == 1
        for criterion in [None] if is_single else [None, *criteria]:
            allowed = (None, *criteria) if is_single else (None, criterion)
            last = next((a for a in own if a.scope["flags"].get("criterion") in allowed), None)
            given = last.scope["flags"] if last else {}
            settings = {key: value for key, value in given.items() if key in _FOR_RECORDED_JUDGES}
            flags = {"judge": [name], "dataset": dataset}
            flags |= {"criterion": criterion} if criterion else {}
            yield AuditSubject(
                title_of(
                    name, criteria[0] if is_single and criteria else criterion, parts[0].level
                ),
                dataset,
                flags | _about(settings, {judge.name, *([criterion] if criterion else criteria)}),
                last_audit=last,
                is_recorded=True,
                has_criteria=criterion is None and len(criteria) == len(parts) > 1,
            )


def _about(flags: Mapping[str, Any], names: set[str | None]) -> dict[str, Any]:
    """Leave out each `NAME=VALUE` that is for another judge or criterion of the same audit."""
    known = {"", TABLE_LABELS, flags.get("label_name"), *names}
    kept = {
        flag: [text for text in value if text.rpartition("=")[0] in known]
        if flag in SCALE_FLAGS
        else value
        for flag, value in flags.items()
    }
    return {flag: value for flag, value in kept.items() if value != []}
