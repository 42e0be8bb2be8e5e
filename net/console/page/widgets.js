// The pieces that views are made of. Text only ever enters the page as text nodes.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {object} properties @param {Child[]} children
 */
export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children.filter((child) => child !== false && child !== undefined));
  return made;
}

/** @param {string} className @param {Child[]} children */
export function box(className, ...children) {
  return element("div", { className }, ...children);
}

/** @param {string} label @param {() => unknown} onclick @param {string} className */
export function button(label, onclick, className = "") {
  return element("button", { type: "button", onclick, className }, label);
}

/** @param {string} label */
export function submitButton(label) {
  return element("button", { className: "primary" }, label);
}

/** @param {string} className @param {() => unknown} submit @param {Child[]} children */
export function form(className, submit, ...children) {
  const made = element("form", { className }, ...children);
  made.onsubmit = (event) => (event.preventDefault(), submit());
  made.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      made.requestSubmit();
    }
  };
  return made;
}

/** @param {string} ariaLabel @param {(string | string[])[]} choices Texts, or [value, text]. */
export function dropDown(ariaLabel, choices, chosen = "") {
  const options = choices.map((choice) => {
    const [value, text] = typeof choice === "string" ? [choice, choice] : choice;
    return element("option", { value, selected: value === chosen }, text);
  });
  return element("select", { ariaLabel }, ...options);
}

/** @param {string} caption @param {HTMLElement} control */
export function field(caption, control) {
  return element("label", { className: "field" }, box("caption", caption), control);
}

/** @param {string} title @param {Child[]} actions */
export function heading(title, ...actions) {
  return box("row apart", element("h1", {}, title), box("row", ...actions));
}

/** @param {string} title @param {string} advice @param {Child[]} actions */
export function emptyState(title, advice, ...actions) {
  const text = element("p", { className: "quiet" }, advice);
  return box("card stack empty", element("h2", {}, title), text, ...actions);
}

/** @param {unknown} error @param {Child[]} more */
export function errorNotice(error, ...more) {
  const message = error instanceof Error ? error.message : String(error);
  return element("div", { className: "notice error stack", role: "alert" }, message, ...more);
}

/** @param {string[]} columns @param {Child[][]} rows */
export function table(columns, rows, className = "") {
  const head = element("tr", {}, ...columns.map((column) => element("th", {}, column)));
  const body = element("tbody", {});
  for (const cells of rows)
    body.append(element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  return box(`table ${className}`, element("table", {}, element("thead", {}, head), body));
}

let toastTimer = 0;

/** @param {string} message */
export function toast(message) {
  const place = /** @type {HTMLElement} */ (document.getElementById("toast"));
  place.textContent = message;
  window.clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => place.replaceChildren(), 4000);
}

/**
 * A modal form. It closes when an action succeeds, and shows the error when one throws.
 * @param {{title: string, verb: string, submit: () => Promise<unknown>, className?: string,
 *          remove?: () => Promise<unknown>}} options
 * @param {Child[]} children
 */
export function openDialog({ title, verb, submit, className = "", remove }, ...children) {
  const dialog = element("dialog", { className, onclose: () => dialog.remove() });
  const problem = element("div", { hidden: true });
  let busy = false;
  const attempt = async (/** @type {() => Promise<unknown>} */ action) => {
    if (busy) return;
    busy = true;
    try {
      await action();
      dialog.close();
    } catch (error) {
      problem.replaceChildren(errorNotice(error));
      problem.hidden = false;
    }
    busy = false;
  };
  const confirm = remove && button("Delete for good", () => attempt(remove), "danger");
  const ask = button(
    "Delete",
    () => confirm && (ask.replaceWith(confirm), confirm.focus()),
    "danger",
  );
  const actions = box(
    "row end",
    confirm && ask,
    box("grow"),
    button("Cancel", () => dialog.close()),
    submitButton(verb),
  );
  dialog.append(
    form("stack", () => attempt(submit), element("h2", {}, title), ...children, problem, actions),
  );
  document.body.append(dialog);
  dialog.showModal();
}
