const { Client, types } = require("pg");

types.setTypeParser(types.builtins.DATE, (text) => text);

async function main() {
  const db = new Client();
  await db.connect();
  await db.query("INSERT INTO trips (id, city, km, day) VALUES ($1, $2, $3, $4)", [4, "it's", 0.1, "1999-12-31"]);
  const text = "SELECT id, city, km, day FROM trips WHERE id = ANY($1) ORDER BY id";
  const { rows, fields } = await db.query({ name: "some", text, values: [[2, 4]], rowMode: "array" });
  for (const row of rows) console.log(row.join(" "));
  console.log(fields.map((field) => `${field.name}:${field.dataTypeID}`).join(" "));
  await db.query("TABLE absent").catch((error) => console.log(error.code));
  await db.end();
}

main();
