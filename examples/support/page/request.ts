// /?as=bob is a customer, and /?desk#token is staff. Unlike a cookie, that stays with its tab.
export const customer = new URLSearchParams(location.search).get('as') ?? 'ada';
const user = { 'X-User': encodeURIComponent(customer), 'X-Staff': location.hash.slice(1) };

/** A `fetch` that is signed in, and throws a sentence to show. */
export async function request(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, { ...init, headers: { 'Content-Type': 'application/json', ...user } }).catch(
    () => {},
  );
  if (response?.ok) return response;
  const problem = await response?.json().catch(() => {});
  throw new Error(problem?.message ?? 'The server cannot be reached.', { cause: response?.status });
}

export const post = (url: string, body: object) => request(url, { method: 'POST', body: JSON.stringify(body) });
