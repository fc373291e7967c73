-- Each number outside its declared scale is reported with its row. A judge's score stays in the
-- store as unreadable, so that an audit counts it. A label is left out.
CREATE TEMP TABLE off_scale AS
SELECT file, line, record, seq, human, name, score, coalesce(scale, rule.scale) AS declared
FROM staged_scores LEFT JOIN data.named_scales USING (name)
WHERE verdict IS NULL AND data.is_off_scale(score, declared);

INSERT INTO conflicts
SELECT file, line, record,
       printf('the %s %g is outside the scale %g-%g', if(human, 'label', 'score'), score,
              declared.low, declared.high),
       printf('Correct the value, or give the right scale with --scale %s=LOW-HIGH.', name)
FROM off_scale;

DELETE FROM staged_scores WHERE seq IN (SELECT seq FROM off_scale WHERE human);
