-- An export's judgments, labels and cut-offs.

-- Each store numbers repeats for itself. So a score is known by its source's id, and a call that
-- we made by its time; only a table's verdicts are known by their repeat.
CREATE OR REPLACE TEMP MACRO opinion(score_id, content_hash, judged_at, repeat) AS
    coalesce('id ' || score_id, if(content_hash IS NULL, NULL, 'at ' || judged_at),
             'repeat ' || repeat);

CREATE OR REPLACE TEMP TABLE rival_judgments AS
SELECT rowid AS stored_row, trace_id, span_id, judge_id, repeat, verdict, score,
       opinion(score_id, content_hash, judged_at, repeat) AS opinion
FROM data.judgments WHERE trace_id IN (SELECT trace_id FROM arriving_judgments);

CREATE OR REPLACE TEMP TABLE exported_judgment_changes AS
SELECT a.trace_id, a.span_id, a.judge_id, a.repeat, stored_row, s.repeat AS stored_repeat,
       CASE WHEN stored_row IS NULL THEN 'new'
            WHEN (a.verdict, a.score) IS NOT DISTINCT FROM (s.verdict, s.score)
                 OR a.content_hash IS NOT NULL OR a.verdict = 'error' THEN 'already_stored'
            WHEN a.score = s.score OR a.score_id IS NOT NULL OR s.verdict = 'error' THEN 'updated'
            WHEN a.verdict = s.verdict AND (a.score IS NULL OR s.score IS NULL)
                THEN 'already_stored'
            ELSE 'conflict' END AS change
FROM arriving_judgments a LEFT JOIN rival_judgments s
  ON s.trace_id = a.trace_id AND s.judge_id = a.judge_id
 AND s.span_id IS NOT DISTINCT FROM a.span_id
 AND s.opinion = opinion(a.score_id, a.content_hash, a.judged_at, a.repeat)
QUALIFY row_number() OVER (PARTITION BY a.trace_id, a.span_id, a.judge_id, a.repeat
                           ORDER BY s.repeat <> a.repeat, s.repeat) = 1;

INSERT INTO disputes
SELECT 'the store has another verdict of this judge on this answer in this repeat',
       'Tell the verdicts apart with a `judge` or `repeat` column.', trace_id
FROM exported_judgment_changes WHERE change = 'conflict';

DELETE FROM data.judgments
WHERE rowid IN (SELECT stored_row FROM exported_judgment_changes WHERE change = 'updated');

-- Where the store has used an opinion's number, the new ones follow the store's.
INSERT INTO data.judgments
WITH taken AS (
    SELECT trace_id, span_id, judge_id, list(repeat) AS repeats FROM rival_judgments GROUP BY ALL
), numbered AS (
    SELECT c.*, CASE WHEN change = 'updated' THEN stored_repeat
                     WHEN bool_or(list_contains(repeats, repeat)) OVER answer
                         THEN list_max(repeats) + row_number() OVER (answer ORDER BY repeat)
                     ELSE repeat END AS new_repeat
    FROM exported_judgment_changes c LEFT JOIN taken t
      ON t.trace_id = c.trace_id AND t.judge_id = c.judge_id
     AND t.span_id IS NOT DISTINCT FROM c.span_id
    WHERE change IN ('new', 'updated')
    WINDOW answer AS (PARTITION BY c.trace_id, c.span_id, c.judge_id, change)
)
SELECT a.* REPLACE (new_repeat AS repeat)
FROM arriving_judgments a JOIN numbered n
  ON n.trace_id = a.trace_id AND n.judge_id = a.judge_id AND n.repeat = a.repeat
 AND n.span_id IS NOT DISTINCT FROM a.span_id;

-- A cut-off that someone gave replaces one that was assumed.
DELETE FROM data.cutoffs
WHERE assumed AND name IN (SELECT name FROM arriving_cutoffs WHERE NOT assumed);

INSERT INTO disputes
SELECT 'the store has another cut-off for these scores, which now holds for all of them',
       'To change it, import a file of these scores with --pass-at or --pass-below.', name
FROM arriving_cutoffs a JOIN data.cutoffs s USING (name)
WHERE NOT a.assumed AND (a.pass_at, a.lower_is_better) <> (s.pass_at, s.lower_is_better);
