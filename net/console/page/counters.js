// Lists a namespace's counters.
import { after, gql } from "./protocol.js";
import { results } from "./results.js";
import { box, element, emptyState, form, heading, submitButton } from "./widgets.js";

const STATEMENT = "SHOW COUNTERS LIKE @like LIMIT 100";

/** @param {import("./app.js").Place} place */
export async function countersView({ namespace }) {
  const prefix = element("input", {
    className: "grow",
    placeholder: "Name starts with…",
    ariaLabel: "Name prefix",
  });
  const output = box("");

  function show() {
    const like = `${prefix.value.replace(/[\\%_]/g, "\\$&")}%`;
    output.replaceChildren(
      results({
        namespace,
        fetch: (cursor) => gql(namespace, after(cursor, STATEMENT), { like }),
        empty: emptyState("No counters", `Any client creates one: incr @@${namespace}/#views 1`),
      }),
    );
  }

  show();
  return [heading("Counters"), form("row", show, prefix, submitButton("Refresh")), output];
}
