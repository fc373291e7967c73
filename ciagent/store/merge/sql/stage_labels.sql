-- A rater's latest label is kept. If rows of one file give an answer different labels and have no
-- time to order them by, the answer gets no label, because choosing one would be a guess.
CREATE TEMP TABLE staged_labels AS
SELECT * REPLACE (coalesce(rater, score_id) AS rater),
       scored_at IS NULL AND min((verdict, score, category)) OVER same_rater
           IS DISTINCT FROM max((verdict, score, category)) OVER same_rater AS contradictory
FROM staged_scores WHERE human
WINDOW same_rater AS (
    PARTITION BY file, trace_id, span_id, name, criterion, coalesce(rater, score_id));

INSERT INTO conflicts
SELECT file, line, record,
       'this answer ' || if(score IS NULL AND category IS NULL, 'is labelled both pass and fail',
                            'has several different labels') || ', so it has no label',
       'If different people labelled it, name their column with --column rater=NAME.'
FROM staged_labels WHERE contradictory;

CREATE TEMP VIEW latest_labels AS
SELECT trace_id, span_id, session_id, name, criterion, rater, verdict AS label, score, category,
       scale, reason, scored_at AS labelled_at, score_id, attributes, answer_hash,
       shown.file IS NOT NULL AS rates_current_text
FROM staged_labels LEFT JOIN rows_with_answers shown USING (file, record) WHERE NOT contradictory
QUALIFY row_number() OVER (PARTITION BY trace_id, span_id, name, criterion, rater
                           ORDER BY scored_at DESC NULLS LAST, seq DESC) = 1;
