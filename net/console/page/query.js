// Runs any GQL, and shows a query's plan.
import { editEntity } from "./editor.js";
import { after, gql, quoteName } from "./protocol.js";
import { results } from "./results.js";
import { box, button, element, emptyState, errorNotice, form, heading, submitButton } from "./widgets.js";

/** Names and strings. */
const QUOTED = /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`(?:[^`\\]|\\.)*`/gs;

/** @param {import("./app.js").Place} place */
export async function queryView({ namespace, kind, changed }) {
  const name = /^[A-Za-z_]\w*$/.test(kind) ? kind : quoteName(kind || "Person");
  const text = element("textarea", {
    className: "statement",
    ariaLabel: "Statement",
    spellcheck: false,
    value: sessionStorage.getItem("statement") ?? `SELECT * FROM ${name} LIMIT 50`,
    oninput: () => sessionStorage.setItem("statement", text.value),
  });
  const output = box(
    "",
    emptyState("Run a statement", "SELECT, SHOW, DESCRIBE, CREATE, ALTER, DROP or DELETE."),
  );

  /** @param {string} typed */
  function run(typed) {
    const statement = typed.trim().replace(/;$/, "");
    // It travels as one line, so the server would take such a break for a space.
    if (statement.match(QUOTED)?.some((quoted) => quoted.includes("\n")))
      return output.replaceChildren(errorNotice("A line ends inside quotes: close them, or write \\n."));
    const reads = /^\s*(SELECT|AGGREGATE|RUN|SHOW|DESCRIBE|EXPLAIN)\b/i.test(statement);
    output.replaceChildren(
      results({
        namespace,
        fetch: (cursor) => gql(namespace, after(cursor, statement)).finally(() => reads || changed()),
        empty: reads
          ? emptyState("No rows", "Nothing matches.")
          : emptyState("Done", "The statement ran."),
        open: (key, refresh) => editEntity(namespace, key, () => (refresh(), changed())),
      }),
    );
  }

  const explain = button("Explain", () =>
    run(`EXPLAIN ${text.value.replace(/^\s*EXPLAIN\b/i, "")}`),
  );
  const actions = box("row", submitButton("Run"), explain, box("quiet", "Ctrl+Enter runs"));
  return [heading("Query"), form("stack", () => run(text.value), text, actions), output];
}
