-- The names of the functions that the planner runs for constants, whatever their types.
SELECT p.proname
FROM pg_proc AS p
GROUP BY p.proname
HAVING bool_and(p.provolatile = 'i')
