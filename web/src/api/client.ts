// Calls the server. Paths, parameters and replies are typed by docs/openapi.json.
import { signal } from "@preact/signals";
import type { components, paths } from "./schema";

export type Schema<Name extends keyof components["schemas"]> = components["schemas"][Name];

type Method = "get" | "post" | "put" | "patch" | "delete";
export type PathOf<M extends Method> = {
  [P in keyof paths]: paths[P] extends Record<M, object> ? P : never;
}[keyof paths];

export type Reply<P extends keyof paths, M extends Method = "get"> = paths[P][M] extends {
  responses: { 200: { content: { "application/json": infer R } } };
}
  ? R
  : never;

type Nullable<T> = { [K in keyof T]: T[K] | null };
/** Those of the query and of the path. Null and "" mean that one is not given. */
export type Parameters<P extends keyof paths, M extends Method = "get"> = paths[P][M] extends {
  parameters: { query?: infer Query; path?: infer Path };
}
  ? ([NonNullable<Query>] extends [never] ? unknown : Nullable<NonNullable<Query>>) &
      ([NonNullable<Path>] extends [never] ? unknown : Path)
  : never;

export type Body<P extends keyof paths, M extends Method> = paths[P][M] extends {
  requestBody?: { content: { "application/json": infer B } };
}
  ? B
  : never;

export class ApiError extends Error {
  /** `status` is 0 when the server did not answer. */
  constructor(
    message: string,
    readonly hint: string | null = null,
    readonly status = 0,
    readonly code = "",
  ) {
    super(message);
  }
}

export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  return new ApiError(error instanceof Error ? error.message : String(error));
}

export const needsLogin = signal(false);

export function address<P extends keyof paths, M extends Method = "get">(
  path: P,
  parameters?: Parameters<P, M>,
): string {
  const query = new URLSearchParams();
  // Relative, so that the page works behind a proxy that serves it from a folder.
  let route = path.slice(1);
  for (const [name, value] of Object.entries(parameters ?? {})) {
    if (value === null || value === undefined || value === "") continue;
    const values = [value].flat().map(String);
    if (route.includes(`{${name}}`)) {
      route = route.replace(`{${name}}`, encodeURIComponent(values.join()));
    } else {
      for (const text of values) query.append(name, text);
    }
  }
  return query.size > 0 ? `${route}?${query.toString()}` : route;
}

export function unreachable(): ApiError {
  return new ApiError("The server does not answer", "Check that hotline serve is still running.");
}

export function refusal(status: number, body: string): ApiError {
  if (status === 401) needsLogin.value = true;
  try {
    const { error } = JSON.parse(body) as {
      error: { code: string; message: string; hint?: string | null };
    };
    return new ApiError(error.message, error.hint ?? null, status, error.code);
  } catch {
    return new ApiError(`The server answered with status ${status}`, null, status);
  }
}

/** Resolves only to a successful response. */
export async function respond(url: string, options: RequestInit = {}): Promise<Response> {
  const response = await fetch(url, options).catch(() => {
    throw unreachable();
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export async function fetchJson<R>(url: string, options?: RequestInit): Promise<R> {
  return (await (await respond(url, options)).json()) as R;
}

export function get<P extends PathOf<"get">>(
  path: P,
  parameters?: Parameters<P>,
  abort?: AbortSignal,
): Promise<Reply<P>> {
  return fetchJson(address(path, parameters), { signal: abort });
}

export function send<M extends Method, P extends PathOf<M>>(
  method: M,
  path: P,
  { parameters, body }: { parameters?: Parameters<P, M>; body?: Body<P, M> },
): Promise<Reply<P, M>> {
  return fetchJson(address<P, M>(path, parameters), {
    method: method.toUpperCase(),
    ...(body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }),
  });
}
