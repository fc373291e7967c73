-- The staged scores of judges become judgments.

CREATE TEMP TABLE stored_judgments AS
SELECT j.rowid AS stored_row, trace_id, span_id, judge_id AS name, criterion, swapped, repeat,
       score_id, verdict AS stored_verdict, score AS stored_score, category AS stored_category,
       scale AS stored_scale, data.is_stale(answer_hash, answer) AS stale
FROM data.judgments j
LEFT JOIN (SELECT trace_id, answer FROM data.traces
           WHERE trace_id IN (SELECT trace_id FROM data.judgments WHERE answer_hash <> ''))
USING (trace_id)
WHERE trace_id IN (SELECT trace_id FROM staged_scores);

-- A repeat without a number is numbered by its place in the file. If the source gives its scores
-- ids, they are numbered after those that are already stored.
CREATE TEMP TABLE numbered AS
WITH with_ids AS (
    FROM staged_scores WHERE NOT human AND score_id IS NOT NULL
    QUALIFY row_number() OVER (PARTITION BY trace_id, name, score_id ORDER BY seq DESC) = 1
), taken AS (
    SELECT trace_id, name, max(repeat) AS last_repeat FROM stored_judgments GROUP BY ALL
)
SELECT * REPLACE (coalesce(repeat, row_number() OVER (
           PARTITION BY file, trace_id, span_id, name, criterion, swapped, repeat
           ORDER BY seq)) AS repeat)
FROM staged_scores WHERE NOT human AND score_id IS NULL
UNION ALL
SELECT s.* REPLACE (coalesce(known.repeat, coalesce(last_repeat, 0) + row_number() OVER (
           PARTITION BY trace_id, name, known.repeat ORDER BY scored_at, score_id)) AS repeat)
FROM with_ids s LEFT JOIN stored_judgments known USING (trace_id, name, score_id)
LEFT JOIN taken USING (trace_id, name);

-- The first record of a repeat is kept. The same value on another scale is an update, and so is a
-- source's correction of its own score. A stale judgment gives way to one of the current text.
CREATE TEMP TABLE judgment_plan AS
SELECT n.*, stored_row,
       CASE WHEN (verdict, score, category)
                 IS DISTINCT FROM first((verdict, score, category)) OVER repeats THEN 'conflict'
            WHEN seq <> first(seq) OVER repeats THEN 'repeated'
            WHEN stored_row IS NULL THEN 'new'
            WHEN stale AND shown.file IS NOT NULL THEN 'updated'
            WHEN (verdict, score, category, scale) IS NOT DISTINCT FROM
                 (stored_verdict, stored_score, stored_category, stored_scale)
                THEN 'already_stored'
            WHEN score = stored_score OR category = stored_category
                THEN if(scale IS NULL AND stored_scale IS NULL AND n.score_id IS NULL
                        AND stored_verdict IS NULL AND verdict IS DISTINCT FROM 'error',
                        'already_stored', 'updated')
            WHEN n.score_id IS NOT NULL OR stale OR stored_scale.assumed OR stored_verdict = 'error'
                 OR data.is_off_scale(stored_score, stored_scale) THEN 'updated'
            -- The same text was read as a verdict before, and is read as a value now.
            WHEN stored_category IS NULL AND category IS NOT NULL AND stored_scale IS NULL
                 AND (scale IS NOT NULL OR verdict IS NULL) THEN 'updated'
            WHEN verdict = stored_verdict AND (score IS NULL OR stored_score IS NULL)
                 AND (category IS NULL OR stored_category IS NULL) THEN 'already_stored'
            ELSE 'conflict' END AS change,
       stale AND shown.file IS NULL AND coalesce(score = stored_score, category = stored_category,
                                                 verdict = stored_verdict) AS stays_stale
FROM numbered n LEFT JOIN stored_judgments s
  ON s.trace_id = n.trace_id AND s.name = n.name AND s.repeat = n.repeat
 AND s.span_id IS NOT DISTINCT FROM n.span_id AND s.criterion IS NOT DISTINCT FROM n.criterion
 AND s.swapped IS NOT DISTINCT FROM n.swapped
LEFT JOIN rows_with_answers shown USING (file, record)
WINDOW repeats AS (PARTITION BY n.trace_id, n.span_id, n.name, n.criterion, n.swapped, n.repeat
                   ORDER BY seq);

UPDATE judgment_plan p SET answer_hash = j.answer_hash FROM data.judgments j
WHERE stays_stale AND j.rowid = stored_row;

CREATE TEMP VIEW judgment_changes AS
SELECT change FROM judgment_plan WHERE change NOT IN ('conflict', 'repeated');

INSERT INTO conflicts
SELECT file, line, record, 'this judge already gave this answer another verdict in this repeat',
       'Tell the verdicts apart with a `judge`, `criterion` or `repeat` column, or name another '
       || '--dataset.'
FROM judgment_plan WHERE change = 'conflict';

DELETE FROM data.judgments
WHERE rowid IN (SELECT stored_row FROM judgment_plan WHERE change = 'updated');

INSERT INTO data.judgments BY NAME
SELECT trace_id, span_id, session_id, name AS judge_id, criterion, swapped, repeat, repeat_given,
       verdict, score, category, scale, reason, scored_at AS judged_at, score_id, attributes,
       answer_hash
FROM judgment_plan WHERE change IN ('new', 'updated');

INSERT INTO data.judges (judge_id, name)
SELECT DISTINCT name, name FROM judgment_plan WHERE name NOT IN (SELECT judge_id FROM data.judges);
