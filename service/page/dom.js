// Describes elements, and brings the document up to a description by changing only what differs, so that focus,
// selection and half-typed text survive. Names come from users and from the air, so text only ever enters as text nodes.
const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

const tidy = (children) =>
  children.flat(Infinity).filter((child) => child || child === 0).map((child) => (child.tag ? child : { text: String(child) }));

/**
 * h("p.quiet", { title }, "text"). Besides attributes and on... handlers, `key` identifies an element among its
 * siblings, `created` is called with a new element, and `value` and `checked` set a field whenever they change.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const props = children[0]?.constructor === Object && !children[0].tag ? children.shift() : {};
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, key: `${tag} ${props.key ?? ""}`, props: { ...props, class: names || null }, children: tidy(children) };
}

export const patch = (parent, ...children) => patchChildren(parent, tidy(children));

function patchChildren(parent, children) {
  const unused = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const { key } = described.get(node);
    if (!unused.get(key)?.push(node)) unused.set(key, [node]);
  }
  const nodes = children.map((child) => update(unused.get(child.key)?.pop() ?? create(parent, child), child));
  for (const stale of unused.values()) for (const node of stale) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving an element takes its focus away, so the others move around the one that has it.
    if (node === next || (node.parentNode && node.contains(document.activeElement))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create(parent, { tag, props }) {
  if (!tag) return new Text();
  const node = tag === "svg" || parent.namespaceURI === SVG ? document.createElementNS(SVG, tag) : document.createElement(tag);
  props.created?.(node);
  return node;
}

function update(node, description) {
  const old = described.get(node);
  described.set(node, description);
  if (!description.tag) {
    if (description.text !== old?.text) node.data = description.text;
    return node;
  }
  patchChildren(node, description.children);
  for (const name in { ...old?.props, ...description.props }) {
    const value = description.props[name];
    if (value === old?.props[name] || name === "key" || name === "created") continue;
    if (name.startsWith("on") || name === "value" || name === "checked") node[name] = value;
    else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  return node;
}
