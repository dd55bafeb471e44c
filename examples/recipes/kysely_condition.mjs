import { Kysely, PostgresDialect, sql } from "kysely";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
export const db = new Kysely({ dialect: new PostgresDialect({ pool }) });

export const byId = (id) => sql`app.task_match(t, ${id})`;
export const byIds = (ids) => sql`app.task_match_many(t, ${ids})`;

export async function retrying(work, attempts = 5) {
  for (let attempt = 1; ; attempt++) {
    try {
      return await db.transaction().execute(work);
    } catch (error) {
      if (error.code !== "40001" || attempt === attempts) throw error;
    }
  }
}

// await setStatus(byId(id), "RETRIED"), or the same with byIds(ids)
export async function setStatus(which, status) {
  const result = await retrying((trx) =>
    trx.updateTable("app.task_history as t").set({ status }).where(which).executeTakeFirst(),
  );
  return Number(result.numUpdatedRows);
}
