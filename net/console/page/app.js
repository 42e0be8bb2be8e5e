// The frame: the sidebar, and the view that the address names.
import { list } from "./catalog.js";
import { countersView } from "./counters.js";
import { entitiesView } from "./entities.js";
import { liveView } from "./live.js";
import { gql, quoteName } from "./protocol.js";
import { queryView } from "./query.js";
import { schemaView } from "./schema.js";
import { formatCount } from "./values.js";
import { box, button, dropDown, element, errorNotice, field, openDialog } from "./widgets.js";

/**
 * @typedef {{view?: string, namespace?: string, kind?: string}} Address
 * @typedef {{namespace: string, kind: string, kinds: string[], go: (to: Address) => void,
 *            changed: () => void}} Place `changed` refreshes the sidebar.
 */

/** @type {Map<string, (place: Place) => Promise<Node[]>>} */
const VIEWS = new Map([
  ["Entities", entitiesView],
  ["Query", queryView],
  ["Counters", countersView],
  ["Schema", schemaView],
  ["Live", liveView],
]);
const THEMES = ["system", "light", "dark"];

const sidebar = /** @type {HTMLElement} */ (document.getElementById("sidebar"));
const main = /** @type {HTMLElement} */ (document.getElementById("main"));

function address() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const namespace = /^[\w.-]*$/.test(given.namespace ?? "!") ? given.namespace : "";
  return {
    view: VIEWS.has(given.view) ? given.view : "Entities",
    namespace,
    kind: given.kind ?? "",
  };
}

/** @param {Address} to */
function linkTo(to) {
  return `#${new URLSearchParams({ ...address(), ...to })}`;
}

/** @param {Address} to */
function go(to) {
  history.pushState(null, "", linkTo(to));
  render();
}

/** @param {Address} to @param {boolean} current @param {string[]} texts */
function link(to, current, ...texts) {
  const spans = texts.map((text, i) => element("span", { className: i ? "quiet" : "" }, text));
  return element(
    "a",
    { href: linkTo(to), ariaCurrent: String(current), title: texts[0] },
    ...spans,
  );
}

function createNamespace() {
  const name = element("input", {
    required: true,
    pattern: "[A-Za-z0-9._\\-]{1,100}",
    placeholder: "acme",
  });
  const submit = () =>
    gql("", `CREATE NAMESPACE ${quoteName(name.value)}`).then(() =>
      go({ namespace: name.value, kind: "" }),
    );
  openDialog(
    { title: "New namespace", verb: "Create", submit, className: "small" },
    field("Letters, digits, . _ and -", name),
  );
}

function themeButton() {
  const made = button("", () =>
    apply(THEMES[(THEMES.indexOf(localStorage.theme) + 1) % THEMES.length]),
  );
  /** @param {string} theme */
  function apply(theme) {
    document.documentElement.dataset.theme = localStorage.theme = theme;
    made.textContent = `Theme: ${theme}`;
  }
  apply(localStorage.theme ?? THEMES[0]);
  return made;
}

/** Returns the namespace's kinds, and the one in view. */
async function renderSidebar() {
  const { view, namespace, kind: named } = address();
  const namespaces = (await list("", "SHOW NAMESPACES")).map(({ name }) => name);
  const kinds = namespaces.includes(namespace) ? await list(namespace, "SHOW KINDS") : [];
  const kind = named || kinds[0]?.name || "";
  const picker = dropDown(
    "Namespace",
    namespaces.map((name) => [name, name || "(default)"]),
    namespace,
  );
  picker.onchange = () => go({ namespace: picker.value, kind: "" });
  const add = button("+", createNamespace);
  add.ariaLabel = add.title = "New namespace";
  const viewLinks = [...VIEWS.keys()].map((name) => link({ view: name }, name === view, name));
  const kindLinks = kinds.map(({ name, entities }) =>
    link(
      { view: "Entities", kind: name },
      view === "Entities" && name === kind,
      name,
      formatCount(entities),
    ),
  );

  const focused = [...sidebar.querySelectorAll("a, select")].indexOf(
    /** @type {Element} */ (document.activeElement),
  );
  sidebar.replaceChildren(
    box("brand", element("img", { src: "flame.svg", alt: "" }), "kindling"),
    box("", box("caption", "Namespace"), box("row", picker, add)),
    element("nav", { ariaLabel: "Views" }, ...viewLinks),
    element(
      "nav",
      { ariaLabel: "Kinds", hidden: !kinds.length },
      box("caption", "Kinds"),
      ...kindLinks,
    ),
    themeButton(),
  );
  /** @type {HTMLElement | undefined} */ (sidebar.querySelectorAll("a, select")[focused])?.focus();
  if (!namespaces.includes(namespace)) {
    picker.selectedIndex = -1;
    throw new Error(`There is no namespace “${namespace}”.`);
  }
  return { kind, kinds: kinds.map(({ name }) => name) };
}

let renders = 0;

async function render() {
  const mine = ++renders;
  const { view, namespace } = address();
  let content;
  try {
    const changed = () => void renderSidebar().catch(() => {}); // The view shows its own errors.
    content = await VIEWS.get(view)?.({ namespace, ...(await renderSidebar()), go, changed });
  } catch (error) {
    content = [errorNotice(error, box("row", button("Try again", render)))];
  }
  if (mine !== renders) return;
  document.title = `${view} · kindling`;
  main.replaceChildren(box("stack", ...(content ?? [])));
}

addEventListener("hashchange", render);
render();
