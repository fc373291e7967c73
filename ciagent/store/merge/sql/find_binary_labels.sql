-- A table's labels share the judge's scale, unless the column as a whole shows pass and fail:
-- only 0 and 1 beside graded scores, or only "pass" and "fail" beside other categories.
CREATE TEMP TABLE binary_label_columns AS
WITH judged AS (
    SELECT file, list(DISTINCT category) AS categories FROM staged_scores
    WHERE NOT human AND scale.kind = 'categories' GROUP BY file
)
SELECT file, name, scale, scale.kind = 'graded' AND scale.high <> 1 AS worth_a_note
FROM staged_scores LEFT JOIN judged USING (file)
WHERE human AND scale IS NOT NULL GROUP BY file, name, scale
HAVING (scale.kind = 'graded' AND bool_and(score IN (0, 1)) AND (min(score) = 0 OR scale.high = 1))
    OR (scale.kind = 'categories' AND bool_and(category IN ('pass', 'fail'))
        AND NOT bool_or(list_has_any(list_concat(categories, scale.pass_values), ['pass', 'fail'])));

UPDATE staged_scores s
SET verdict = coalesce(category, if(score = 1, 'pass', 'fail')), score = NULL, category = NULL,
    scale = NULL
FROM binary_label_columns b WHERE human AND s.file = b.file AND s.name = b.name AND s.scale = b.scale;
