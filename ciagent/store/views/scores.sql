CREATE OR REPLACE MACRO data.verdict_of(score, pass_at, lower_is_better) AS
    CASE WHEN pass_at IS NULL OR score IS NULL THEN 'error'
         WHEN if(lower_is_better, score < pass_at, score >= pass_at) THEN 'pass'
         ELSE 'fail' END;

-- `about_answer` is false for a score on some inner step, which says nothing of the answer.
CREATE OR REPLACE VIEW judgments AS
WITH placed AS (
    SELECT *, true AS about_answer FROM data.judgments WHERE span_id IS NULL
    UNION ALL
    SELECT j.*, coalesce(list_contains(t.answer_span_ids, j.span_id), false)
    FROM data.judgments j LEFT JOIN data.traces t USING (trace_id) WHERE j.span_id IS NOT NULL
)
SELECT trace_id, span_id, about_answer, judges.name AS judge, judge_id, repeat,
       coalesce(verdict, data.verdict_of(score, pass_at, lower_is_better)) AS verdict,
       score, reason, reply, judged_at, input_tokens, output_tokens, cost_usd, attributes
FROM placed JOIN data.judges USING (judge_id) LEFT JOIN data.cutoffs ON cutoffs.name = judge_id;

CREATE OR REPLACE VIEW labels AS
SELECT trace_id, span_id,
       span_id IS NULL OR coalesce(list_contains(answer_span_ids, span_id), false) AS about_answer,
       name, rater, coalesce(label, data.verdict_of(score, pass_at, lower_is_better)) AS label,
       score, reason, labelled_at, attributes
FROM data.labels LEFT JOIN data.traces USING (trace_id) LEFT JOIN data.cutoffs USING (name);
