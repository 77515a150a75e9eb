// Calls to the service. Addresses are relative, so that the page works under a proxy's prefix.

const TOKEN_KEY = "livesvm token";

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

// Kept for this tab only. A cookie would go along with other sites' requests.
export function keepToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

export function authorization() {
  const token = sessionStorage.getItem(TOKEN_KEY);
  if (!token) return {};
  const bytes = String.fromCharCode(...new TextEncoder().encode(token)); // a header takes nothing wider
  return { Authorization: `Bearer ${bytes}` };
}

export function get(path, query = {}, signal = null) {
  return call(path, query, { signal });
}

export function post(path, body) {
  return send(path, {}, JSON.stringify(body), "application/json");
}

export function send(path, query, body, type) {
  return call(path, query, { method: "POST", body, headers: { "Content-Type": type } });
}

async function call(path, query, request) {
  const search = new URLSearchParams(query).toString();
  const headers = { ...request.headers, ...authorization() };
  const response = await fetch(search ? `${path}?${search}` : path, { ...request, headers }).catch(() => {
    throw new Refusal(0, "The service does not answer.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw new Refusal(response.status, detail ?? `The service failed, with status ${response.status}.`);
}
