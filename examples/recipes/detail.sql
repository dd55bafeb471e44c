-- psql "$DATABASE_URL" --set id=019f5b64-6b36-7b84-858e-f11f7e609830 --file detail.sql
SELECT status, result FROM app.task_detail(:'id');
SELECT leaf, stage, probes FROM app.task_provenance(:'id');
