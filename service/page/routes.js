// Addresses of the views, as in #/emitters/ID and #/decisions?source=roof.
import { withQuery } from "./api.js";

export const emitterLink = (id) => `#/emitters/${encodeURIComponent(id)}`;
export const groupLink = (id) => `#/groups/${id}`;
export const decisionsLink = (filters) => withQuery("#/decisions", filters);

export function route() {
  const [, view, id, query] = /^(?:#\/?)?([^/?]*)\/?([^?]*)\??(.*)$/s.exec(location.hash);
  return { view, id: new URLSearchParams(`id=${id}`).get("id"), query: Object.fromEntries(new URLSearchParams(query)) };
}
