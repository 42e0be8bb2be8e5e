// The dialog that creates, edits and deletes an entity.
import { deleteEntity, escapeKeyPart, readEntity, reserveId, writeEntity } from "./protocol.js";
import { EXAMPLES, TYPES, fromText, toText, typeOf } from "./values.js";
import { box, button, dropDown, element, field, openDialog, toast } from "./widgets.js";

/**
 * @typedef {import("./values.js").Value} Value
 * @typedef {{name: string, type: string, value?: Value}} Property Without a value, a suggestion.
 */

/** @param {Property} property @param {Set<() => [string, Value][]>} readers */
function propertyRow(property, readers) {
  const given = property.value !== undefined;
  const name = element("input", {
    value: property.name,
    placeholder: "Name",
    ariaLabel: "Property name",
  });
  const type = dropDown("Property type", TYPES, property.type);
  const text = element("textarea", {
    rows: 1,
    ariaLabel: "Property value",
    value: given ? toText(property.value) : "",
  });
  const shown = text.value;
  const hint = () => {
    text.disabled = type.value === "null";
    text.placeholder = EXAMPLES[type.value] ?? "";
  };
  type.onchange = hint;
  hint();

  /** @returns {[string, Value][]} */
  function read() {
    // A text box rewrites line breaks, so what was not touched is kept as it was.
    if (given && type.value === property.type && text.value === shown)
      return [[name.value, property.value]];
    const suggestion = !given && name.value === property.name;
    if (suggestion && !text.value && type.value !== "null") return [];
    if (!name.value) throw new Error("A property needs a name.");
    return [[name.value, fromText(type.value, text.value)]];
  }
  readers.add(read);
  const remove = button("✕", () => (readers.delete(read), row.remove()));
  remove.ariaLabel = "Remove property";
  const row = box("property", name, type, text, remove);
  return row;
}

/** @param {Property[]} properties @param {number} ttl */
function entityFields(properties, ttl) {
  /** @type {Set<() => [string, Value][]>} */
  const readers = new Set();
  const rows = box("stack", ...properties.map((property) => propertyRow(property, readers)));
  const add = button("Add property", () => {
    const row = rows.appendChild(propertyRow({ name: "", type: "string" }, readers));
    row.querySelector("input")?.focus();
  });
  const seconds = element("input", {
    type: "number",
    min: "1",
    placeholder: "Never",
    value: ttl ? String(ttl) : "",
  });
  return {
    node: box(
      "stack",
      box("caption", "Properties"),
      rows,
      box("row", add),
      field("Expires in (seconds)", seconds),
    ),
    ttl: () => Number(seconds.value),
    value() {
      const entries = [...readers].flatMap((read) => read());
      const names = new Set();
      for (const [name] of entries) {
        if (names.has(name)) throw new Error(`Two properties are named “${name}”.`);
        names.add(name);
      }
      return Object.fromEntries(entries);
    },
  };
}

/**
 * @param {string} namespace @param {string} kind @param {Property[]} suggestions
 * @param {(kind: string) => void} done
 */
export function createEntity(namespace, kind, suggestions, done) {
  const kindInput = element("input", {
    name: "kind",
    value: kind,
    required: true,
    placeholder: "Person",
  });
  const identifier = element("input", { name: "identifier", placeholder: "Automatic id" });
  const parent = element("input", { name: "parent", placeholder: "None, or /Family:7" });
  const fields = entityFields(suggestions.length ? suggestions : [{ name: "", type: "string" }], 0);
  async function submit() {
    const value = fields.value();
    const escapedKind = escapeKeyPart(kindInput.value).replace(
      /^[#?!]/,
      (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
    );
    const stem = `${parent.value.trim()}/${escapedKind}`;
    const path = `${stem}:${escapeKeyPart(identifier.value) || (await reserveId(namespace, stem))}`;
    await writeEntity(namespace, path, value, fields.ttl());
    toast(`Created ${path}`);
    done(kindInput.value);
  }
  const key = box(
    "row",
    field("Kind", kindInput),
    field("Id or name", identifier),
    field("Parent", parent),
  );
  openDialog({ title: "New entity", verb: "Create", submit }, key, fields.node);
}

/** @param {string} namespace @param {string} path @param {() => void} done */
export async function editEntity(namespace, path, done) {
  const read = await readEntity(namespace, path).catch((error) => (toast(error.message), done()));
  if (!read) return;
  const properties = Object.entries(read.value).map(([name, value]) => ({
    name,
    type: typeOf(value),
    value,
  }));
  const fields = entityFields(properties, read.ttl);
  const finish = (/** @type {string} */ verb) => (toast(`${verb} ${path}`), done());
  const submit = async () => {
    // Time has passed since it was opened, and a touch would not show in the version.
    const ttl = fields.ttl() === read.ttl ? (await readEntity(namespace, path)).ttl : fields.ttl();
    await writeEntity(namespace, path, fields.value(), ttl, read);
    finish("Saved");
  };
  const remove = () => deleteEntity(namespace, path, read).then(() => finish("Deleted"));
  openDialog(
    { title: path, verb: "Save", submit, remove },
    box("quiet", `Version ${read.version}`),
    fields.node,
  );
}
