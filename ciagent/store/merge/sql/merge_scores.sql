-- Scores become judgments and labels.

-- A score that names only a step belongs to that step's trace. A step that is not stored yet is
-- taken for a root, whose id is its trace's.
CREATE TEMP TABLE staged_scores AS
WITH owners AS (
    SELECT span_id, min(trace_id) AS owner FROM data.spans
    WHERE span_id IN (SELECT span_id FROM scores_parts WHERE trace_id IS NULL) GROUP BY 1
)
SELECT s.* REPLACE (coalesce(trace_id, owner, span_id) AS trace_id,
                    nullif(span_id, coalesce(trace_id, owner, span_id)) AS span_id)
FROM scores_parts s LEFT JOIN owners USING (span_id) ANTI JOIN conflicts USING (file, record);

CREATE TEMP TABLE stored_judgments AS
SELECT rowid AS stored_row, trace_id, span_id, judge_id AS name, repeat, score_id,
       verdict AS stored_verdict, score AS stored_score
FROM data.judgments WHERE trace_id IN (SELECT trace_id FROM staged_scores);

-- Repeats without a number are numbered: by their place in the file, or, when the source gives
-- them ids, after those already stored.
CREATE TEMP TABLE numbered AS
WITH with_ids AS (
    FROM staged_scores WHERE NOT human AND score_id IS NOT NULL
    QUALIFY seq = max(seq) OVER (PARTITION BY trace_id, name, score_id)
), taken AS (
    SELECT trace_id, name, max(repeat) AS last_repeat FROM stored_judgments GROUP BY ALL
)
SELECT * REPLACE (coalesce(repeat, row_number() OVER (
           PARTITION BY file, trace_id, span_id, name, repeat ORDER BY seq)) AS repeat)
FROM staged_scores WHERE NOT human AND score_id IS NULL
UNION ALL
SELECT s.* REPLACE (coalesce(known.repeat, coalesce(last_repeat, 0) + row_number() OVER (
           PARTITION BY trace_id, name, known.repeat ORDER BY scored_at, score_id)) AS repeat)
FROM with_ids s LEFT JOIN stored_judgments known USING (trace_id, name, score_id)
LEFT JOIN taken USING (trace_id, name);

-- The first record of a repeat stands. The same score under another cut-off is no new opinion,
-- and a source may correct a score of its own.
CREATE TEMP TABLE judgment_plan AS
SELECT n.*, stored_row,
       CASE WHEN (verdict, score) IS DISTINCT FROM first((verdict, score)) OVER repeats
                THEN 'conflict'
            WHEN seq <> first(seq) OVER repeats THEN 'repeated'
            WHEN stored_row IS NULL THEN 'new'
            WHEN (verdict, score) IS NOT DISTINCT FROM (stored_verdict, stored_score)
                THEN 'already_stored'
            WHEN score = stored_score OR n.score_id IS NOT NULL OR stored_verdict = 'error'
                THEN 'updated'
            WHEN verdict = stored_verdict AND (score IS NULL OR stored_score IS NULL)
                THEN 'already_stored'
            ELSE 'conflict' END AS change
FROM numbered n LEFT JOIN stored_judgments s
  ON s.trace_id = n.trace_id AND s.name = n.name AND s.repeat = n.repeat
 AND s.span_id IS NOT DISTINCT FROM n.span_id
WINDOW repeats AS (PARTITION BY n.trace_id, n.span_id, n.name, n.repeat ORDER BY seq);

CREATE TEMP VIEW judgment_changes AS
SELECT change FROM judgment_plan WHERE change NOT IN ('conflict', 'repeated');

INSERT INTO conflicts
SELECT file, line, record, 'this judge already gave this answer another verdict in this repeat',
       'Tell the verdicts apart with a `judge` or `repeat` column, or name another --dataset.'
FROM judgment_plan WHERE change = 'conflict';

DELETE FROM data.judgments
WHERE rowid IN (SELECT stored_row FROM judgment_plan WHERE change = 'updated');

INSERT INTO data.judgments BY NAME
SELECT trace_id, span_id, name AS judge_id, repeat, verdict, score, reason,
       scored_at AS judged_at, score_id, attributes
FROM judgment_plan WHERE change IN ('new', 'updated');

INSERT INTO data.judges (judge_id, name)
SELECT DISTINCT name, name FROM judgment_plan WHERE name NOT IN (SELECT judge_id FROM data.judges);

-- A rater's latest word stands. Rows of one file that label an answer both ways, with no time to
-- order them by, leave it unlabelled: choosing one would be a guess.
CREATE TEMP TABLE voiced AS
SELECT * REPLACE (coalesce(rater, score_id) AS rater),
       scored_at IS NULL AND min(verdict) OVER opinions <> max(verdict) OVER opinions AS at_odds
FROM staged_scores WHERE human
WINDOW opinions AS (PARTITION BY file, trace_id, span_id, name, coalesce(rater, score_id));

INSERT INTO conflicts
SELECT file, line, record, 'this answer is labelled both pass and fail, so it has no label',
       'If different people labelled it, name their column with --column rater=NAME.'
FROM voiced WHERE at_odds;

CREATE TEMP VIEW latest_labels AS
SELECT trace_id, span_id, name, rater, verdict AS label, score, reason,
       scored_at AS labelled_at, score_id, attributes
FROM voiced WHERE at_odds IS NOT true
QUALIFY row_number() OVER (PARTITION BY trace_id, span_id, name, rater
                           ORDER BY scored_at DESC NULLS LAST, seq DESC) = 1;
