"""Scoring graded attempts: what needs no model first, then the judge, then the gates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ciagent.core.outcome import Outcome, Status, gravest
from ciagent.core.spec.schema import Scenario
from ciagent.core.turn import Turn
from ciagent.judge.budget import Budget
from ciagent.judge.service import JudgeService
from ciagent.mine.kb import KnowledgeBase
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.workflows.simulate import metric_names, prompts, totals
from ciagent.workflows.simulate.assertions import check_assertion
from ciagent.workflows.simulate.custom import CustomMetric, run_metrics
from ciagent.workflows.simulate.failures import checked_labels
from ciagent.workflows.simulate.findings import check_knowledge, check_repetition, knowledge_base
from ciagent.workflows.simulate.gates import Gates
from ciagent.workflows.simulate.metric_names import (
    BEHAVIOUR,
    FAITHFULNESS,
    GOAL,
    NO_FAILURE,
    NO_GOAL,
    NO_KNOWLEDGE,
)
from ciagent.workflows.simulate.result import MetricRating, Ratings, RatingState, Scorecard
from ciagent.workflows.simulate.scoring import RatingLog, ScoreRequest, Scoring, verdict_of

# Each prompt holds its conversation so far, so they are built for this many turns at a time.
_TURNS_AT_ONCE = 2_000


@dataclass(frozen=True, slots=True)
class _ScoredConversation:
    attempt: AttemptResult
    scenario: Scenario
    card: Scorecard
    repeat: int

    @property
    def answered(self) -> Iterator[tuple[int, list[Turn]]]:
        """Each turn that has an answer, by its place, with those before it."""
        turns = [graded.turn for graded in self.attempt.turns]
        return ((n, turns[: n + 1]) for n, turn in enumerate(turns) if turn.answer is not None)

    @property
    def whole(self) -> list[Turn] | None:
        """None if it broke off."""
        turns = [graded.turn for graded in self.attempt.turns]
        sound = turns and not self.attempt.fault and turns[-1].answer is not None
        return turns if sound else None


@dataclass(kw_only=True)
class Evaluator:
    scenarios: Mapping[str, Scenario]
    """By case."""
    metrics: Sequence[str]
    custom: Sequence[CustomMetric]
    gates: Gates
    scoring: Scoring | None
    unjudged: Mapping[str, str]
    """Why the judge is not asked about a case."""
    rating_log: RatingLog
    service: JudgeService
    timeout_s: float
    kb: KnowledgeBase | None = None
    """For the scenarios that have no knowledge of their own."""
    contradictions_fail: bool = True
    must_report_tools: bool = False
    tools_known: bool = field(default=False, init=False)
    """A turn without a record of tool calls made none."""
    more_repeats: Sequence[int] = ()
    """Added to a run's number for further judgments, which only an audit reads."""
    cards: dict[tuple[str, str], Scorecard] = field(default_factory=dict)
    """By case and run."""

    @property
    def budget(self) -> Budget:
        return self.service.budget

    def grade(self, attempts: Sequence[AttemptResult]) -> None:
        # An agent that lists its tool calls in some answers made none in the others.
        self.tools_known |= any(g.turn.tools for attempt in attempts for g in attempt.turns)
        step = max(1, _TURNS_AT_ONCE // max(len(attempt.turns) or 1 for attempt in attempts))
        for start in range(0, len(attempts), step):
            talks = [self._talk(a, int(a.run)) for a in attempts[start : start + step]]
            self._evaluate(talks)
            self.cards |= {(talk.attempt.case_id, talk.attempt.run): talk.card for talk in talks}
            self._judge(
                [
                    self._talk(t.attempt, t.repeat + more)
                    for more in self.more_repeats
                    for t in talks
                ]
            )
            self.rating_log.flush()

    def judge_again(self, attempts: Sequence[AttemptResult], repeat: int) -> list[Status]:
        def before_evaluation(graded: GradedTurn) -> GradedTurn:
            kept = [o for o in graded.outcomes if o.check not in metric_names.OWN_CHECKS]
            return GradedTurn(graded.turn, kept)

        copies = [replace(a, turns=list(map(before_evaluation, a.turns))) for a in attempts]
        self._evaluate([self._talk(copy, repeat) for copy in copies])
        self.rating_log.flush()
        gates = (metric_names.THRESHOLDS, metric_names.FAILURE_LABELS)
        return [gravest(o.status for o in copy.outcomes if o.check in gates) for copy in copies]

    def _talk(self, attempt: AttemptResult, repeat: int) -> _ScoredConversation:
        card = Scorecard([{} for _ in attempt.turns], {})
        return _ScoredConversation(attempt, self.scenarios[attempt.case_id], card, repeat)

    def _evaluate(self, talks: Sequence[_ScoredConversation]) -> None:
        for talk in talks:
            self._check(talk)
        self._judge(talks)
        self._run_custom(talks)
        for talk in talks:
            self._conclude(talk)

    def _check(self, talk: _ScoredConversation) -> None:
        attempt, scenario = talk.attempt, talk.scenario
        kb = knowledge_base(tuple(scenario.knowledge)) if scenario.knowledge else self.kb
        for place, turns in talk.answered:
            found = check_knowledge(turns, kb) if kb else []
            if not self.contradictions_fail:
                found = [replace(o, status=Status.WARN) if o.cause else o for o in found]
            attempt.turns[place].outcomes += [*found, *check_repetition(turns)]
        every_turn = [graded.turn for graded in attempt.turns]
        for assertion in scenario.assertions if every_turn else ():
            placed = check_assertion(
                assertion,
                every_turn,
                complete=bool(talk.whole),
                tools_known=self.tools_known,
                must_report=self.must_report_tools,
            )
            if placed:
                attempt.turns[placed[0]].outcomes.append(placed[1])

    def _judge(self, talks: Sequence[_ScoredConversation]) -> None:
        waiting = [pair for talk in talks for pair in self._asks(talk)]
        if self.scoring:
            given = self.scoring.rate(self.rating_log, [ask for _, ask in waiting])
            for (ratings, _), new in zip(waiting, given, strict=True):
                ratings |= new

    def _asks(self, talk: _ScoredConversation) -> Iterator[tuple[Ratings, ScoreRequest]]:
        """What to ask and where the answer belongs, which until then says why there is none."""
        scenario, why = talk.scenario, self.unjudged.get(talk.attempt.case_id)
        unasked = {m: MetricRating.skipped(why or "") for m in self.metrics if m != GOAL}
        if FAITHFULNESS in unasked and not scenario.knowledge:
            unasked[FAITHFULNESS] = MetricRating.skipped(NO_KNOWLEDGE)
        metrics = tuple(m for m in unasked if m != FAITHFULNESS or scenario.knowledge)
        for place, turns in talk.answered:
            talk.card.turns[place] |= unasked
            if metrics and not why:
                prompt = prompts.turn_prompt(scenario, turns, metrics)
                yield (
                    talk.card.turns[place],
                    ScoreRequest(turns[-1].trace_id, prompt, metrics, talk.repeat),
                )
        why = why if GOAL in self.metrics else metric_names.NOT_CHOSEN
        talk.card.whole[GOAL] = MetricRating.skipped((why or "") if scenario.goal else NO_GOAL)
        if scenario.goal and not why and (whole := talk.whole):
            prompt = prompts.goal_prompt(scenario, whole)
            yield talk.card.whole, ScoreRequest(whole[-1].trace_id, prompt, (GOAL,), talk.repeat)

    def _run_custom(self, talks: Sequence[_ScoredConversation]) -> None:
        jobs = []
        for talk in talks:
            for custom in self.custom:
                if custom.per_turn:
                    jobs += [(talk, talk.card.turns[n], custom, own) for n, own in talk.answered]
                elif whole := talk.whole:
                    jobs.append((talk, talk.card.whole, custom, whole))
        given = run_metrics(
            [(custom, talk.scenario, turns) for talk, _, custom, turns in jobs],
            self.budget,
            self.service.workers,
            self.timeout_s,
        )
        for (talk, ratings, custom, turns), rating in zip(jobs, given, strict=True):
            ratings[custom.name] = rating
            verdict = verdict_of(rating, custom.scale)
            if rating.label is not None:
                if custom.name not in self.gates.labels:
                    continue  # nothing says which of its labels pass
                failing = rating.label.casefold() in self.gates.labels[custom.name]
                verdict = Status.FAIL if failing else Status.PASS
            identity = {"source": custom.source, "rubric": custom.metric.description or None}
            judge_id = self.rating_log.judge_id(custom.name, custom.file.name, identity)
            self.rating_log.add(turns[-1].trace_id, judge_id, talk.repeat, rating, verdict)

    def _conclude(self, talk: _ScoredConversation) -> None:
        attempt, card = talk.attempt, talk.card
        for graded, ratings in zip(attempt.turns, card.turns, strict=True):
            graded.outcomes += _outcomes(ratings)
        if talk.whole:
            self._add_totals(talk)
        else:
            numeric = [m for m in self.metrics if m in metric_names.RANGES]
            own = [*numeric, *(custom.name for custom in self.custom if custom.scale)]
            lost = (*own, GOAL, metric_names.SUCCESS_RATIO, metric_names.OVERALL)
            card.whole |= dict.fromkeys(lost, totals.BROKE_OFF)
        if attempt.turns:
            best = totals.best_possible(talk.scenario, attempt)
            checked = checked_labels(talk.scenario, self.kb)
            known = self.tools_known or all(g.turn.tools is not None for g in attempt.turns)
            self.gates.apply(attempt, card, best, checked, tools_known=known)
        if all(
            o.check == metric_names.REPETITION or o.status is Status.SKIP for o in attempt.outcomes
        ):
            # A warning passes, and an agent must not pass only because it repeated itself.
            for graded in attempt.turns:
                graded.outcomes[:] = [replace(o, status=Status.SKIP) for o in graded.outcomes]

    def _add_totals(self, talk: _ScoredConversation) -> None:
        attempt, whole = talk.attempt, talk.card.whole
        judged, checked = whole[GOAL], totals.goal_by_checks(talk.scenario, attempt)
        # A check that missed stands whatever the judge says; one that held, only without a judge.
        if checked and (checked.value == 0 or judged.state is RatingState.SKIPPED):
            whole[GOAL] = checked
        ratio = totals.success_ratio(attempt, talk.card.turns)
        attempt.turns[-1].outcomes += _outcomes(whole)
        if whole[GOAL] is judged and judged.value is not None:
            status, said = (Status.PASS, "met") if judged.value else (Status.WARN, "not met")
            reason = f"the goal was {said}" + (f": {judged.reason}" if judged.reason else "")
            attempt.turns[-1].outcomes.append(Outcome(GOAL, status, reason, by_judge=True))
        whole |= {
            metric_names.SUCCESS_RATIO: ratio,
            metric_names.OVERALL: totals.overall(ratio, whole[GOAL]),
        }


def _outcomes(ratings: Ratings) -> Iterator[Outcome]:
    for reason in dict.fromkeys(r.reason for r in ratings.values() if r.state is RatingState.ERROR):
        yield Outcome(metric_names.SCORES, Status.ERROR, reason or "", by_judge=True)
    if (judged := ratings.get(BEHAVIOUR)) and judged.label == NO_FAILURE:
        yield Outcome(BEHAVIOUR, Status.PASS, "the judge found no failure", by_judge=True)
    elif judged and judged.label:
        reason = judged.reason or judged.label
        yield Outcome(BEHAVIOUR, Status.WARN, reason, judged.label, by_judge=True)
