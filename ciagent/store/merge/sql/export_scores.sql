-- An export's judgments, scales and cut-offs.

-- Each store numbers repeats for itself. So a score is identified by its source's id, and a call
-- that we made by its time. Only a table's verdicts are identified by their repeat.
CREATE OR REPLACE TEMP MACRO judgment_id(score_id, content_hash, judged_at, repeat) AS
    coalesce('id ' || score_id, if(content_hash IS NULL, NULL, 'at ' || judged_at),
             'repeat ' || repeat);

-- The repeats of one judge on one subject form a series.
CREATE OR REPLACE TEMP MACRO series_of(judge_id, span_id, criterion, swapped) AS
    hash(judge_id, coalesce('s' || span_id, ''), coalesce('c' || criterion, ''),
         coalesce(swapped::INT, 2));

CREATE OR REPLACE TEMP VIEW arriving_series AS
SELECT *, series_of(judge_id, span_id, criterion, swapped) AS series FROM arriving_judgments;

CREATE OR REPLACE TEMP TABLE stored_series AS
SELECT rowid AS stored_row, trace_id, series_of(judge_id, span_id, criterion, swapped) AS series,
       repeat, verdict, score, category, scale,
       judgment_id(score_id, content_hash, judged_at, repeat) AS id
FROM data.judgments WHERE trace_id IN (SELECT trace_id FROM arriving_judgments);

CREATE OR REPLACE TEMP TABLE exported_judgment_changes AS
SELECT a.trace_id, a.series, a.repeat, stored_row, s.repeat AS stored_repeat,
       CASE WHEN stored_row IS NULL THEN 'new'
            WHEN (a.verdict, a.score, a.category) IS NOT DISTINCT FROM (s.verdict, s.score, s.category)
                 OR a.content_hash IS NOT NULL OR a.verdict = 'error' THEN 'already_stored'
            WHEN a.score = s.score OR a.category = s.category OR a.score_id IS NOT NULL
                 OR s.verdict = 'error' THEN 'updated'
            WHEN a.verdict = s.verdict AND (a.score IS NULL OR s.score IS NULL)
                 AND (a.category IS NULL OR s.category IS NULL) THEN 'already_stored'
            ELSE 'conflict' END AS change
FROM arriving_series a LEFT JOIN stored_series s
  ON s.trace_id = a.trace_id AND s.series = a.series
 AND s.id = judgment_id(a.score_id, a.content_hash, a.judged_at, a.repeat)
QUALIFY row_number() OVER (PARTITION BY a.trace_id, a.series, a.repeat
                           ORDER BY s.repeat <> a.repeat, s.repeat) = 1;

INSERT INTO disputes
SELECT 'the store has another verdict of this judge on this answer in this repeat',
       'Tell the verdicts apart with a `judge` or `repeat` column.', trace_id
FROM exported_judgment_changes WHERE change = 'conflict';

DELETE FROM data.judgments
WHERE rowid IN (SELECT stored_row FROM exported_judgment_changes WHERE change = 'updated');

-- If the store already uses one of the repeat numbers, the new repeats are numbered after its own.
INSERT INTO data.judgments
WITH taken AS (
    SELECT trace_id, series, list(repeat) AS repeats FROM stored_series GROUP BY ALL
), numbered AS (
    SELECT trace_id, series, repeat,
           CASE WHEN change = 'updated' THEN stored_repeat
                WHEN bool_or(list_contains(repeats, repeat)) OVER same_series
                    THEN list_max(repeats) + row_number() OVER (same_series ORDER BY repeat)
                ELSE repeat END AS new_repeat
    FROM exported_judgment_changes LEFT JOIN taken USING (trace_id, series)
    WHERE change IN ('new', 'updated')
    WINDOW same_series AS (PARTITION BY trace_id, series, change)
)
SELECT a.* EXCLUDE (series) REPLACE (new_repeat AS repeat)
FROM arriving_series a JOIN numbered USING (trace_id, series, repeat);

-- A cut-off or a scale that someone gave replaces one that was assumed.
DELETE FROM data.cutoffs
WHERE assumed AND name IN (SELECT name FROM arriving_cutoffs WHERE NOT assumed);

DELETE FROM data.scales WHERE NOT declared AND pass_values = []
AND name IN (SELECT name FROM arriving_scales WHERE declared OR pass_values <> [] OR kind <> 'binary');

INSERT INTO disputes
SELECT 'the store has another cut-off for these scores, which now holds for all of them',
       'To change it, import a file of these scores with --pass-at or --pass-below.', name
FROM arriving_cutoffs a JOIN data.cutoffs s USING (name)
WHERE NOT a.assumed AND (a.pass_at, a.lower_is_better) <> (s.pass_at, s.lower_is_better);

INSERT INTO disputes
SELECT 'the store has another scale for these scores, which now holds for all of them',
       'To change it, import a file of these scores with --scale or --pass-values.', name
FROM arriving_scales a JOIN data.scales s USING (name)
WHERE (a.declared AND (a.kind, a.low, a.high) IS DISTINCT FROM (s.kind, s.low, s.high))
   OR (a.pass_values <> [] AND a.pass_values <> s.pass_values);
