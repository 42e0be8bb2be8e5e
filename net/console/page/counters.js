// Lists a namespace's counters.
import { gql } from "./protocol.js";
import { results } from "./results.js";
import { box, element, emptyState, form, heading, submitButton } from "./widgets.js";

const PAGE_ROWS = 100;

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
        fetch: (c) =>
          gql(namespace, `SHOW COUNTERS LIKE @like LIMIT ${PAGE_ROWS} ${c ? "OFFSET @c" : ""}`, {
            like,
            c,
          }),
        empty: emptyState("No counters", `Any client creates one: incr @@${namespace}/#views 1`),
      }),
    );
  }

  show();
  return [heading("Counters"), form("row", show, prefix, submitButton("Refresh")), output];
}
