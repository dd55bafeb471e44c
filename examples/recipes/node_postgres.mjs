import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const { rows } = await pool.query(
  "SELECT task_id, status, ended_at::text, result FROM app.task_detail_many($1)",
  [process.argv.slice(2)],
);
console.log(JSON.stringify(rows));
await pool.end();
