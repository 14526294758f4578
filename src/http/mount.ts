export type Handler = (request: Request) => Promise<Response>;

/** What a framework knows of a request, and a `Request` cannot hold. */
export interface Mount {
  /** As the client spelled it. */
  readonly prefix: string;
  /** The framework has taken the prefix off the URL. */
  readonly stripped?: boolean;
  /** The framework's own request or context. */
  readonly native?: unknown;
  /** Set if the framework has read the body. */
  readonly parsed?: { readonly body: unknown };
  readonly localAddress?: string;
  /** Aborts when the server begins to close. */
  readonly closing?: AbortSignal;
}

export const mounts = new WeakMap<Request, Mount>();

/** The start of `path` that a pattern such as `/tenants/:id/*` stands for. */
export function prefixOf(pattern: string, path: string): string {
  const depth = pattern.replace(/\/?\*?$/, '').split('/').length;
  return path.split('/', depth).join('/');
}
