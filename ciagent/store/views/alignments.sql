CREATE OR REPLACE VIEW alignments AS
SELECT alignment_id, aligned_at, judge, (result ->> 'improved')::BOOLEAN AS improved,
       result ->> 'method' AS method,
       (result ->> '$.held_out.before.cohens_kappa')::DOUBLE AS kappa_before,
       (result ->> '$.held_out.after.cohens_kappa')::DOUBLE AS kappa_after, result
FROM data.alignments;
