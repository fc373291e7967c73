-- For each score name, its scale and cut-off as one value, and whether the user declared the scale.
CREATE OR REPLACE VIEW data.named_scales AS
SELECT name, {'declared': coalesce(declared, false),
              'scale': {'kind': coalesce(kind, 'graded'), 'low': low, 'high': high,
                        'pass_at': pass_at, 'lower_is_better': coalesce(lower_is_better, false),
                        'pass_values': coalesce(pass_values, []),
                        'assumed': coalesce(assumed, false)}} AS rule
FROM data.scales FULL JOIN data.cutoffs USING (name);

-- A row's own scale comes first. A row that holds its verdict and no category is pass or fail.
CREATE OR REPLACE MACRO data.scale_of(verdict, category, own, rule) AS
    coalesce(own, if(verdict IN ('pass', 'fail') AND category IS NULL, NULL, rule.scale),
             {'kind': 'binary', 'low': NULL, 'high': NULL, 'pass_at': NULL,
              'lower_is_better': false, 'pass_values': [], 'assumed': false});

CREATE OR REPLACE MACRO data.pass_or_fail(score, category, scale) AS
    CASE WHEN category IS NOT NULL AND len(scale.pass_values) > 0
             THEN if(list_contains(scale.pass_values, category), 'pass', 'fail')
         WHEN scale.pass_at IS NOT NULL AND category IN ('yes', 'y', 'true', 'no', 'n', 'false')
             THEN if((category IN ('no', 'n', 'false')) = scale.lower_is_better, 'pass', 'fail')
         WHEN (score < scale.pass_at) = scale.lower_is_better THEN 'pass'
         WHEN (score < scale.pass_at) <> scale.lower_is_better THEN 'fail' END;

CREATE OR REPLACE MACRO data.is_off_scale(score, scale) AS
    coalesce(score < scale.low OR score > scale.high, false);

CREATE OR REPLACE MACRO data.is_readable(verdict, score, own, rule) AS
    coalesce(verdict <> 'error', NOT data.is_off_scale(score, coalesce(own, rule.scale)));

-- The verdict of a row that does not hold one. It is NULL on a declared scale with no pass rule.
CREATE OR REPLACE MACRO data.verdict_of(score, category, own, rule) AS
    if(data.is_off_scale(score, coalesce(own, rule.scale)), 'error',
       coalesce(data.pass_or_fail(score, category, coalesce(own, rule.scale)),
                if(own IS NOT NULL OR rule.declared, NULL, 'error')));

-- True if a judgment, label or check outcome was given to an earlier text of the answer.
CREATE OR REPLACE MACRO data.is_stale(answer_hash, answer) AS
    CASE WHEN answer_hash <> '' THEN answer_hash IS DISTINCT FROM md5(answer) ELSE false END;

CREATE OR REPLACE MACRO data.level_of(about_answer, session_id) AS
    CASE WHEN about_answer THEN 'answer' WHEN session_id IS NULL THEN 'step' ELSE 'session' END;

-- A table of scores with `stale`, and `about_answer`, which is false for a step or a whole session.
CREATE OR REPLACE MACRO data.placed(scores) AS TABLE
    -- Most rows need no join with their trace.
    SELECT *, session_id IS NULL AS about_answer, false AS stale
    FROM query_table(scores) WHERE span_id IS NULL AND answer_hash IS NULL
    UNION ALL
    SELECT s.*,
           s.session_id IS NULL
           AND (span_id IS NULL OR coalesce(list_contains(answer_span_ids, span_id), false))
               AS about_answer,
           about_answer AND t.trace_id IS NOT NULL AND data.is_stale(answer_hash, t.answer)
    FROM query_table(scores) s LEFT JOIN data.traces t USING (trace_id)
    WHERE span_id IS NOT NULL OR answer_hash IS NOT NULL;

-- Scores with the same `subject_id` rate the same thing.
CREATE OR REPLACE VIEW judgments AS
SELECT trace_id, span_id, about_answer, judges.name AS judge, judge_id, repeat,
       coalesce(j.verdict, data.verdict_of(score, category, j.scale, rule)) AS verdict,
       score, reason, reply, judged_at, input_tokens, output_tokens, cost_usd, attributes,
       category, data.is_readable(j.verdict, score, j.scale, rule) AS readable,
       data.scale_of(j.verdict, category, j.scale, rule) AS scale, criterion, swapped,
       if(coalesce(content_hash, score_id) IS NULL, repeat_given, true) AS repeat_given,
       data.level_of(about_answer, session_id) AS level,
       if(about_answer, trace_id, concat_ws('/', trace_id, span_id)) AS subject_id, session_id, stale
FROM data.placed('data.judgments') j
JOIN data.judges USING (judge_id) LEFT JOIN data.named_scales n ON n.name = judge_id;

CREATE OR REPLACE VIEW labels AS
SELECT trace_id, span_id, about_answer, name, rater,
       coalesce(l.label, data.verdict_of(score, category, l.scale, rule)) AS label,
       score, reason, labelled_at, attributes,
       category, data.is_readable(l.label, score, l.scale, rule) AS readable,
       data.scale_of(l.label, category, l.scale, rule) AS scale, criterion,
       data.level_of(about_answer, session_id) AS level,
       if(about_answer, trace_id, concat_ws('/', trace_id, span_id)) AS subject_id, session_id, stale
FROM data.placed('data.labels') l LEFT JOIN data.named_scales USING (name);

CREATE OR REPLACE VIEW pairs AS SELECT trace_id, answer_a, answer_b FROM data.pairs;
