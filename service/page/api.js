// Requests to the service.
const ANSWER_MS = 5000;
const WORK_MS = 600_000;

/** `status` is 0 if there was no answer. */
export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Leaves out empty values. */
export function withQuery(path, values) {
  const query = new URLSearchParams(Object.entries(values).filter(([, value]) => value || value === 0)).toString();
  return query ? `${path}?${query}` : path;
}

/** A relative URL would inherit any credentials in the page's own, and fetch refuses those. */
export const request = (path, { headers, ...options }) =>
  fetch(new URL(path, location.origin + location.pathname), {
    ...options,
    cache: "no-store",
    headers: { ...headers, "X-Requested-With": "emitterwatch" },
  });

export async function api(path, method = "GET", body = undefined) {
  const controller = new AbortController();
  const giveUpAfter = (ms) => setTimeout(() => controller.abort(), ms);
  const content = !body || body instanceof FormData
    ? { body }
    : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  let timer = giveUpAfter(method === "GET" ? ANSWER_MS : WORK_MS);
  let response, text;
  try {
    response = await request(path, { method, signal: controller.signal, ...content });
    clearTimeout(timer);
    timer = giveUpAfter(6 * ANSWER_MS); // a long list over a slow link
    text = await response.text();
  } catch {
    throw new RequestError("The service is not answering.", 0);
  } finally {
    clearTimeout(timer);
  }
  const answer = response.headers.get("Content-Type")?.includes("json") && text ? JSON.parse(text) : null;
  if (response.ok && (answer || !text)) return { ...answer };
  if (response.status === 401) throw new RequestError("The service does not accept this page's token.", 401);
  const proxied = `The service is not answering: a proxy says ${response.status} ${response.statusText}`.trim();
  throw new RequestError(answer?.detail ?? `${proxied}.`, response.status);
}
