"""Scores conversations: first the checks that need no model, then the judge, then the gates."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ciagent.core.outcome import Outcome, Status, worst_status
from ciagent.core.spec.schema import Scenario
from ciagent.core.turn import Turn
from ciagent.judge.budget import Budget
from ciagent.judge.service import JudgeService
from ciagent.mine.kb import KnowledgeBase
from ciagent.run.result import AttemptResult, GradedTurn
from ciagent.workflows.simulate import metric_names, prompts, totals
from ciagent.workflows.simulate.assertions import check_assertion
from ciagent.workflows.simulate.custom_metrics import CustomMetric, run_metrics
from ciagent.workflows.simulate.failures import checked_labels
from ciagent.workflows.simulate.gates import SCORE_GATES, Gates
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
from ciagent.workflows.simulate.turn_checks import check_knowledge, check_repetition, knowledge_base

# Each prompt contains the conversation so far, so only this many are built at a time.
_TURNS_AT_ONCE = 2_000


@dataclass(frozen=True, slots=True)
class _ScoredConversation:
    attempt: AttemptResult
    scenario: Scenario
    card: Scorecard
    repeat: int

    @property
    def answered(self) -> Iterator[tuple[int, list[Turn]]]:
        """For each answered turn, its position and the turns up to and including it."""
        turns = [graded.turn for graded in self.attempt.turns]
        return ((n, turns[: n + 1]) for n, turn in enumerate(turns) if turn.answer is not None)

    @property
    def whole(self) -> list[Turn] | None:
        """All the turns, or None if the conversation ended in an error."""
        turns = [graded.turn for graded in self.attempt.turns]
        sound = turns and not self.attempt.fault and turns[-1].answer is not None
        return turns if sound else None


@dataclass(kw_only=True)
class Evaluator:
    scenarios: Mapping[str, Scenario]
    """The scenario of each case."""
    metrics: Sequence[str]
    custom: Sequence[CustomMetric]
    gates: Gates
    scoring: Scoring | None
    unjudged: Mapping[str, str]
    """For each case that the judge is not asked about, the reason."""
    rating_log: RatingLog
    service: JudgeService
    timeout_s: float
    kb: KnowledgeBase | None = None
    """The knowledge base for scenarios that have no `knowledge` of their own."""
    contradictions_fail: bool = True
    must_report_tools: bool = False
    tools_known: bool = field(default=False, init=False)
    """True once the agent has reported a tool call. A turn that reports none then made none."""
    more_repeats: Sequence[int] = ()
    """Offsets from a run's number to the repeats of extra judgments, which only an audit reads."""
    cards: dict[tuple[str, str], Scorecard] = field(default_factory=dict)
    """The ratings of each conversation, keyed by case and run."""

    @property
    def budget(self) -> Budget:
        return self.service.budget

    def grade(self, attempts: Sequence[AttemptResult]) -> None:
        # An agent that lists its tool calls in some answers made none in the others.
        self.tools_known |= any(g.turn.tools for attempt in attempts for g in attempt.turns)
        step = max(1, _TURNS_AT_ONCE // max(len(attempt.turns) or 1 for attempt in attempts))
        for start in range(0, len(attempts), step):
            conversations = [
                self._conversation(a, int(a.run)) for a in attempts[start : start + step]
            ]
            self._evaluate(conversations)
            self.cards |= {
                (conversation.attempt.case_id, conversation.attempt.run): conversation.card
                for conversation in conversations
            }
            self._judge(
                [
                    self._conversation(t.attempt, t.repeat + more)
                    for more in self.more_repeats
                    for t in conversations
                ]
            )
            self.rating_log.flush()

    def judge_again(self, attempts: Sequence[AttemptResult], repeat: int) -> list[Status]:
        def before_evaluation(graded: GradedTurn) -> GradedTurn:
            kept = [o for o in graded.outcomes if o.check not in metric_names.OWN_CHECKS]
            return GradedTurn(graded.turn, kept)

        copies = [replace(a, turns=list(map(before_evaluation, a.turns))) for a in attempts]
        self._evaluate([self._conversation(copy, repeat) for copy in copies])
        self.rating_log.flush()
        return [
            worst_status(o.status for o in copy.outcomes if o.check in SCORE_GATES)
            for copy in copies
        ]

    def _conversation(self, attempt: AttemptResult, repeat: int) -> _ScoredConversation:
        card = Scorecard([{} for _ in attempt.turns], {})
        return _ScoredConversation(attempt, self.scenarios[attempt.case_id], card, repeat)

    def _evaluate(self, conversations: Sequence[_ScoredConversation]) -> None:
        for conversation in conversations:
            self._check(conversation)
        self._judge(conversations)
        self._run_custom(conversations)
        for conversation in conversations:
            self._conclude(conversation)

    def _check(self, conversation: _ScoredConversation) -> None:
        attempt, scenario = conversation.attempt, conversation.scenario
        kb = knowledge_base(tuple(scenario.knowledge)) if scenario.knowledge else self.kb
        for place, turns in conversation.answered:
            found = check_knowledge(turns, kb) if kb else []
            if not self.contradictions_fail:
                found = [replace(o, status=Status.WARN) if o.cause else o for o in found]
            attempt.turns[place].outcomes += [*found, *check_repetition(turns)]
        every_turn = [graded.turn for graded in attempt.turns]
        for assertion in scenario.assertions if every_turn else ():
            placed = check_assertion(
                assertion,
                every_turn,
                complete=bool(conversation.whole),
                tools_known=self.tools_known,
                must_report=self.must_report_tools,
            )
            if placed:
                attempt.turns[placed[0]].outcomes.append(placed[1])

    def _judge(self, conversations: Sequence[_ScoredConversation]) -> None:
        waiting = [pair for conversation in conversations for pair in self._asks(conversation)]
        if self.scoring:
            given = self.scoring.rate(self.rating_log, [ask for _, ask in waiting])
            for (ratings, _), new in zip(waiting, given, strict=True):
                ratings |= new

    def _asks(self, conversation: _ScoredConversation) -> Iterator[tuple[Ratings, ScoreRequest]]:
        """Yield each request with the ratings that it will fill, which start as skipped."""
        scenario, why = conversation.scenario, self.unjudged.get(conversation.attempt.case_id)
        unasked = {m: MetricRating.skipped(why or "") for m in self.metrics if m != GOAL}
        if FAITHFULNESS in unasked and not scenario.knowledge:
            unasked[FAITHFULNESS] = MetricRating.skipped(NO_KNOWLEDGE)
        metrics = tuple(m for m in unasked if m != FAITHFULNESS or scenario.knowledge)
        for place, turns in conversation.answered:
            conversation.card.turns[place] |= unasked
            if metrics and not why:
                prompt = prompts.turn_prompt(scenario, turns, metrics)
                yield (
                    conversation.card.turns[place],
                    ScoreRequest(turns[-1].trace_id, prompt, metrics, conversation.repeat),
                )
        why = why if GOAL in self.metrics else metric_names.NOT_CHOSEN
        conversation.card.whole[GOAL] = MetricRating.skipped(
            (why or "") if scenario.goal else NO_GOAL
        )
        if scenario.goal and not why and (whole := conversation.whole):
            prompt = prompts.goal_prompt(scenario, whole)
            yield (
                conversation.card.whole,
                ScoreRequest(whole[-1].trace_id, prompt, (GOAL,), conversation.repeat),
            )

    def _run_custom(self, conversations: Sequence[_ScoredConversation]) -> None:
        jobs = []
        for conversation in conversations:
            for custom in self.custom:
                if custom.per_turn:
                    jobs += [
                        (conversation, conversation.card.turns[n], custom, own)
                        for n, own in conversation.answered
                    ]
                elif whole := conversation.whole:
                    jobs.append((conversation, conversation.card.whole, custom, whole))
        given = run_metrics(
            [(custom, conversation.scenario, turns) for conversation, _, custom, turns in jobs],
            self.budget,
            self.service.workers,
            self.timeout_s,
        )
        for (conversation, ratings, custom, turns), rating in zip(jobs, given, strict=True):
            ratings[custom.name] = rating
            verdict = verdict_of(rating, custom.scale)
            if rating.label is not None:
                if custom.name not in self.gates.labels:
                    continue  # no gate says which of its labels pass
                failing = rating.label.casefold() in self.gates.labels[custom.name]
                verdict = Status.FAIL if failing else Status.PASS
            identity = {"source": custom.source, "rubric": custom.metric.description or None}
            judge_id = self.rating_log.judge_id(custom.name, custom.file.name, identity)
            self.rating_log.add(turns[-1].trace_id, judge_id, conversation.repeat, rating, verdict)

    def _conclude(self, conversation: _ScoredConversation) -> None:
        attempt, card = conversation.attempt, conversation.card
        for graded, ratings in zip(attempt.turns, card.turns, strict=True):
            graded.outcomes += _outcomes(ratings)
        if conversation.whole:
            self._add_totals(conversation)
        else:
            card.whole |= self._ratings_after_error(conversation)
        if attempt.turns:
            best = totals.best_possible(conversation.scenario, attempt)
            checked = checked_labels(conversation.scenario, self.kb)
            known = self.tools_known or all(g.turn.tools is not None for g in attempt.turns)
            self.gates.apply(attempt, card, best, checked, tools_known=known)
        if all(
            o.check == metric_names.REPETITION or o.status is Status.SKIP for o in attempt.outcomes
        ):
            # A warning passes, and an agent must not pass only because it repeated itself.
            for graded in attempt.turns:
                graded.outcomes[:] = [replace(o, status=Status.SKIP) for o in graded.outcomes]

    def _ratings_after_error(self, conversation: _ScoredConversation) -> Ratings:
        """Blames the error only for the scores that the conversation would otherwise have had."""
        scenario, why = conversation.scenario, self.unjudged.get(conversation.attempt.case_id)
        judged = [m for m in self.metrics if m in metric_names.RANGES and m != GOAL]
        ratings = dict.fromkeys(judged, MetricRating.skipped(why) if why else totals.BROKE_OFF)
        if FAITHFULNESS in ratings and not scenario.knowledge:
            ratings[FAITHFULNESS] = MetricRating.skipped(NO_KNOWLEDGE)
        lost = [custom.name for custom in self.custom if custom.scale]
        is_goal_judged = scenario.goal and GOAL in self.metrics and not why
        if is_goal_judged or totals.goal_checks(scenario, "any answer"):
            lost.append(GOAL)
        lost += [metric_names.SUCCESS_RATIO, metric_names.OVERALL]
        return ratings | dict.fromkeys(lost, totals.BROKE_OFF)

    def _add_totals(self, conversation: _ScoredConversation) -> None:
        attempt, whole = conversation.attempt, conversation.card.whole
        judged, checked = whole[GOAL], totals.goal_by_checks(conversation.scenario, attempt)
        # A failed check overrules the judge. A passed check counts only if no judge was asked.
        if checked and (checked.value == 0 or judged.state is RatingState.SKIPPED):
            whole[GOAL] = checked
        ratio = totals.success_ratio(attempt, conversation.card.turns)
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
