"""A spec's queries as pytest items, run by the same runner as `ciagent test`."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ciagent.core.errors import CiagentError
from ciagent.core.files.env import load_env
from ciagent.core.outcome import Status
from ciagent.core.spec.load import load_spec_file
from ciagent.report.run import sentences
from ciagent.report.terminal import excerpt, printable
from ciagent.run.case import Case
from ciagent.run.gate import read_gate
from ciagent.run.mock import NO_AGENT_TESTED
from ciagent.run.options import RunOptions
from ciagent.run.result import CaseResult
from ciagent.run.suite.cases import CaseSelection, identified, is_draft, select_cases
from ciagent.run.suite.execute import run_suite
from ciagent.store import Store
from ciagent.workflows.regressions.staging import StagingArea


class SpecCollector(pytest.File):
    def collect(self) -> Iterator["QueryItem"]:
        option = self.config.option
        try:
            self.spec_file = load_spec_file(self.path)
            are_drafts = all(map(is_draft, self.spec_file.spec.queries))
            cases = [] if are_drafts else select_cases(self.spec_file).cases
            sources = filter(None, [option.ciagent_flaky_sources])
            self._gate, self._runs = read_gate(
                option.ciagent_quorum, option.ciagent_runs, option.ciagent_fail_on_flaky, sources
            )
        except CiagentError as error:
            raise self.CollectError(printable(str(error))) from None
        self._results: dict[str, CaseResult | CiagentError] = {}
        places = {key: place for place, (key, _) in enumerate(identified(self.spec_file.spec))}
        for case in cases:
            place = places[case.case_id]
            name = f"{place + 1:02}_{excerpt(case.case_id, 60)}".replace("::", ":")
            yield QueryItem.from_parent(self, name=name, case=case, place=place)

    def result_of(self, case: Case) -> CaseResult | CiagentError:
        """All selected queries run together, unless pytest-xdist hands them out one by one."""
        if case.case_id not in self._results:
            items = (item for item in self.session.items if isinstance(item, QueryItem))
            together = [item.case for item in items if item.parent is self]
            cases = [case] if self._is_xdist_worker else together
            try:
                self._results |= {result.case_id: result for result in self._run(cases)}
            except CiagentError as error:
                self._results |= {each.case_id: error for each in cases}
        return self._results[case.case_id]

    @property
    def _is_xdist_worker(self) -> bool:
        return hasattr(self.config, "workerinput")

    def _run(self, cases: list[Case]) -> list[CaseResult]:
        option = self.config.option
        load_env(self.path.parent)
        options = RunOptions(
            runs=self._runs or 1,
            gate=self._gate,
            workers=max(1, option.ciagent_workers),
            mock=option.ciagent_mock,
        )
        result = run_suite(Store(), self.spec_file, CaseSelection(cases, []), options)
        StagingArea(Store(), self.spec_file).take_in(result, None, as_files=False)
        if result.verdict is Status.SKIP and not (result.mock or self._is_xdist_worker):
            # With skips alone, pytest would exit 0.
            raise CiagentError("no query was checked at all", hint="See `ciagent validate`.")
        return result.cases


class QueryItem(pytest.Item):
    def __init__(self, *, case: Case, place: int, **node: Any) -> None:
        super().__init__(**node)
        self.case = case
        self._place = place
        self.add_marker("ciagent")
        self.extra_keyword_matches.update(case.tags)

    @property
    def _spec(self) -> SpecCollector:
        assert isinstance(self.parent, SpecCollector)
        return self.parent

    def setup(self) -> None:
        """Reports an unmeasured query as a pytest error, which is possible only during set-up."""
        result = self._spec.result_of(self.case)
        if isinstance(result, CiagentError):
            pytest.fail(printable(str(result)), pytrace=False)
        if result.verdict is Status.ERROR:
            pytest.fail(_reasons(result), pytrace=False)
        self._result = result

    def runtest(self) -> None:
        result = self._result
        if result.verdict is Status.FAIL:
            last = result.typical and result.typical.last
            answer = f"\nanswer: {excerpt(last.answer, 500)}" if last and last.answer else ""
            pytest.fail(_reasons(result) + answer, pytrace=False)
        if result.verdict is Status.SKIP or self.config.option.ciagent_mock:
            pytest.skip(NO_AGENT_TESTED if self.config.option.ciagent_mock else _reasons(result))
        if result.verdict is Status.WARN or result.flip:
            path, line, _ = self.reportinfo()
            warnings.warn_explicit(_reasons(result), UserWarning, str(path), line + 1)

    def reportinfo(self) -> tuple[Path, int, str]:
        return (
            self.path,
            (self._spec.spec_file.line_of(("queries", self._place)) or 1) - 1,
            self.name,
        )


def _reasons(result: CaseResult) -> str:
    return printable("\n".join(sentences.why(result)))
