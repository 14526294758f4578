// The stand-in for signing in: /?as=bob is a customer, and /desk#token is staff. Unlike a cookie, it stays with its tab.
export const customer = new URLSearchParams(location.search).get('as') ?? 'ada';
const headers = {
  'Content-Type': 'application/json',
  'X-User': encodeURIComponent(customer),
  'X-Staff': location.hash.slice(1),
};

/** Like `fetch`, but signed in, and a failure is an error with a sentence to show and a `status`. */
export async function request(url: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, { ...init, headers }).catch(() => undefined);
  if (response?.ok) return response;
  const problem = await response?.json().catch(() => undefined);
  throw Object.assign(new Error(problem?.message ?? 'The server cannot be reached.'), { status: response?.status });
}

export const post = (url: string, body: object) => request(url, { method: 'POST', body: JSON.stringify(body) });
