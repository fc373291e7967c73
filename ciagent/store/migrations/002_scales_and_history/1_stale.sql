-- Version 1 did not record which text of an answer was rated. These rows can still be shown to
-- belong to an earlier text, so they get a hash that no answer has.

-- A live judge's verdict, or a label from the review page, that was given before the answer ended.
CREATE TEMP TABLE answer_times AS
SELECT trace_id, min(s.ended_at) AS answered_at
FROM data.traces t JOIN data.spans s USING (trace_id)
WHERE s.answer = t.answer AND trace_id IN (
    SELECT trace_id FROM data.judgments WHERE content_hash IS NOT NULL
    UNION ALL SELECT trace_id FROM data.labels)
GROUP BY trace_id;

UPDATE data.judgments j SET answer_hash = 'earlier text' FROM answer_times a
WHERE j.trace_id = a.trace_id AND content_hash IS NOT NULL AND judged_at < answered_at;

UPDATE data.labels l SET answer_hash = 'earlier text' FROM answer_times a
WHERE l.trace_id = a.trace_id AND (attributes ->> 'source') = 'ui' AND labelled_at < answered_at;

DROP TABLE answer_times;

-- A live verdict whose judge was later shown another text for the same answer.
UPDATE data.judgments j SET answer_hash = 'earlier text'
FROM (SELECT trace_id, judge_id, arg_max(content_hash, judged_at) AS latest FROM data.judgments
      WHERE content_hash IS NOT NULL GROUP BY ALL) shown
WHERE j.trace_id = shown.trace_id AND j.judge_id = shown.judge_id AND content_hash <> latest;

-- The screen's outcomes for an answer, if one of them quotes words that the answer does not hold.
UPDATE data.outcomes SET answer_hash = 'earlier text'
WHERE origin = 'screen' AND trace_id IN (
    SELECT trace_id FROM data.outcomes o JOIN data.traces t USING (trace_id)
    WHERE origin = 'screen' AND NOT contains(regexp_replace(lower(answer), '[^\pL\pN]', '', 'g'),
                                             regexp_replace(lower(found), '[^\pL\pN]', '', 'g')));
