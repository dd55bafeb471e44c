// Calls kysely_condition.mjs for each line, as test_condition_recipes.py describes.
import { createInterface } from "node:readline";
import { byId, byIds, db, setStatus } from "../../../examples/recipes/kysely_condition.mjs";

for await (const line of createInterface({ input: process.stdin })) {
  const [form, status, ...ids] = line.split(" ");
  try {
    console.log(String(await setStatus(form === "one" ? byId(ids[0]) : byIds(ids), status)));
  } catch (error) {
    console.log("error", error.code ?? error.message);
  }
}
await db.destroy();
