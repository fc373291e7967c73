-- The new columns of judgments and labels:
--   category     the value on a scale of categories, or A, B or tie for a pair
--   criterion    what was rated, if the same judge or person rates several things
--   session_id   set for a score on a whole session, whose trace_id is 'session:' || session_id
--   scale        the fields of ciagent.core.scale.Scale; NULL if the scale goes by the score's name
--   answer_hash  md5 of the answer that was rated. NULL means the answer that is stored now, and ''
--                means that the score arrived before the answer, so the rated text is unknown.
-- The key of a judgment is now (trace_id, span_id, judge_id, criterion, swapped, repeat), and the
-- key of a label is (trace_id, span_id, name, criterion, rater).

ALTER TABLE data.judgments ADD COLUMN category VARCHAR;
ALTER TABLE data.judgments ADD COLUMN criterion VARCHAR;
ALTER TABLE data.judgments ADD COLUMN swapped BOOLEAN;  -- answer B was shown first; NULL if no pair
ALTER TABLE data.judgments ADD COLUMN repeat_given BOOLEAN;  -- false if the import numbered it
ALTER TABLE data.judgments ADD COLUMN session_id VARCHAR;
ALTER TABLE data.judgments ADD COLUMN answer_hash VARCHAR;
ALTER TABLE data.judgments ADD COLUMN scale
    STRUCT(kind VARCHAR, low DOUBLE, high DOUBLE, pass_at DOUBLE, lower_is_better BOOLEAN,
           pass_values VARCHAR[], assumed BOOLEAN);

ALTER TABLE data.labels ADD COLUMN category VARCHAR;
ALTER TABLE data.labels ADD COLUMN criterion VARCHAR;
ALTER TABLE data.labels ADD COLUMN session_id VARCHAR;
ALTER TABLE data.labels ADD COLUMN answer_hash VARCHAR;
ALTER TABLE data.labels ADD COLUMN scale
    STRUCT(kind VARCHAR, low DOUBLE, high DOUBLE, pass_at DOUBLE, lower_is_better BOOLEAN,
           pass_values VARCHAR[], assumed BOOLEAN);

ALTER TABLE data.outcomes ADD COLUMN answer_hash VARCHAR;

-- The scale of the scores with a given name, for rows without a scale of their own. Like
-- data.cutoffs, it is kept apart from the scores, so that it also covers later pulls.
CREATE TABLE data.scales (
    name VARCHAR NOT NULL,
    kind VARCHAR NOT NULL,
    low DOUBLE,
    high DOUBLE,
    pass_values VARCHAR[] NOT NULL,
    declared BOOLEAN NOT NULL  -- false if the kind was inferred from the stored values
);

INSERT INTO data.scales
SELECT name, if(bool_and(score IN (0, 1)), 'binary', 'graded'), NULL, NULL, [], false
FROM (SELECT judge_id AS name, score FROM data.judgments WHERE verdict IS NULL
      UNION ALL SELECT name, score FROM data.labels WHERE label IS NULL)
GROUP BY name;

-- The two answers that a pairwise judge compares, in their original order.
CREATE TABLE data.pairs (
    trace_id VARCHAR NOT NULL,
    answer_a VARCHAR USING COMPRESSION zstd,
    answer_b VARCHAR USING COMPRESSION zstd
);

-- Version 1 inverted a score if a fault's name was any part of its name, as in "pharmacy".
UPDATE data.cutoffs SET lower_is_better = false
WHERE assumed AND NOT regexp_matches(
    lower(regexp_replace(name, '([a-z])([A-Z])', '\1 \2', 'g')),
    '(^|[^a-z])(toxic|hallucinat|bias|harm(ful|s?([^a-z]|$))|offens|profan|malicious|pii|leak|jailbr|injection)');
